package sdk

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"time"
	_ "time/tzdata"
	_ "unsafe"

	"github.com/go-logr/logr"
	builtin "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/kube"
	"pintle.dev/sdk/logs"
	"pintle.dev/sdk/metrics"
	"pintle.dev/sdk/setup"
	_ "pintle.dev/sdk/web"
)

// Main is the operator's. The build adds a file to its package that sets it.
var Main func()

// The clock of set-up jumps whenever every goroutine waits, so this takes no time.
const longestSetUp = 10 * time.Minute

// Only the first logger that is set counts.
func init() { logf.SetLogger(logs.New()) }

//go:linkname freeze pintle.freeze
func freeze()

// setUp is all that runs between Go's initialisation and the snapshot. Its input and its report are on descriptors 0 and 3.
//
//go:wasmexport pintle-set-up
func setUp() {
	err := json.NewDecoder(os.Stdin).Decode(&setup.Input)
	if err == nil {
		err = adopt()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func adopt() error {
	own, err := runMain()
	if err != nil {
		return err
	}
	// Some operators add their controllers from a goroutine. It ends, or waits, long before the clock moves.
	time.Sleep(time.Second)
	warnOfBackground()
	if kube.Scheme == nil {
		kube.Scheme = builtin.Scheme
	}
	// Now, since main may have set these up. The second takes package log with it.
	klog.SetLoggerWithOptions(logs.New(), klog.ContextualLogger(true))
	slog.SetDefault(slog.New(logr.ToSlogHandler(logs.New())))
	manifest, err := declare()
	if err != nil {
		return err
	}
	if !hasOwnClient {
		kube.Warm([]client.Client{own.GetClient()})
	} else {
		kube.Warm(nil)
	}
	limit := neededMemory()
	manifest["limits"] = limitsFor(limit)
	if setup.Report.Manifest, err = json.Marshal(manifest); err != nil {
		return err
	}
	host.Exported = &plugin{manifest: setup.Report.Manifest}
	if err := errors.Join(metrics.Freeze(), json.NewEncoder(os.NewFile(3, "report")).Encode(setup.Report)); err != nil {
		return err
	}
	setup.Input.Manifest = nil
	growStack(0)
	compact(limit)
	setup.IsOver = true
	freeze()
	return nil
}

func runMain() (manager.Manager, error) {
	returned, late := make(chan struct{}), time.NewTimer(longestSetUp)
	defer late.Stop()
	go func() {
		defer close(returned)
		Main()
	}()
	select {
	case own := <-started:
		return own, nil
	case <-returned:
		return nil, errors.New("main returned without calling its manager's Start")
	case <-late.C:
		return nil, fmt.Errorf("main waits for something, and never calls its manager's Start:\n%s", allStacks())
	}
}

func declare() (map[string]any, error) {
	declared, running := []declaredController{}, []*controller{}
	for _, c := range controllers {
		isRunning, err := c.start()
		if err != nil {
			return nil, fmt.Errorf("controller %s cannot start: %w", c.name, err)
		}
		if isRunning {
			declared, running = append(declared, c.declare()), append(running, c)
		}
	}
	controllers = running
	manifest := map[string]any{
		"controllers": declared,
		"watches":     orEmpty(kube.SharedWatches()),
		"webhooks":    orEmpty(declareWebhooks()),
		"conversions": orEmpty(declareConversions()),
		"metrics":     orEmpty(metrics.Declare()),
		"reusable":    true,
	}
	for name, value := range setup.Input.Manifest {
		manifest[name] = value
	}
	if kube.SyncPeriod > 0 {
		manifest["resync"] = fmt.Sprint(max(kube.SyncPeriod/time.Second, 1).Nanoseconds(), "s")
	}
	return manifest, nil
}

func limitsFor(memory int64) map[string]any {
	limits := map[string]any{"memory": fmt.Sprint(memory>>20, "Mi")}
	var most int64
	for _, c := range controllers {
		most = max(most, c.concurrency)
	}
	// The host gives one of several controllers at most half.
	if len(controllers) > 1 {
		most *= 2
	}
	if most > 16 {
		limits["concurrency"] = min(most, 256)
	}
	return limits
}

func orEmpty[T any](list []T) []T { return append([]T{}, list...) }

func allStacks() []byte {
	stacks := make([]byte, 256<<10)
	return stacks[:runtime.Stack(stacks, true)]
}

// warnOfBackground names the goroutines that set-up left.
func warnOfBackground() {
	for _, match := range regexp.MustCompile(`created by .*\n\t(\S+):(\d+)`).FindAllSubmatch(allStacks(), -1) {
		line, _ := strconv.Atoi(string(match[2]))
		if file := string(match[1]); !setup.IsFramework(file) {
			setup.Warn("set-up leaves a goroutine running (%s). It gets a turn only while a call waits, and each instance has its own", setup.Line(file, line))
		}
	}
}
