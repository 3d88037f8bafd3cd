package kube

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"pintle.dev/sdk/host"
	"pintle.dev/sdk/setup"
)

// Each minor release of controller-runtime is made for one of Kubernetes, whose number is this much higher.
const kubernetesLead = 12

var verbs = metav1.Verbs{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}

// discover answers the paths that are not about objects. It knows the groups that the plugin's rules name.
func discover(parts []string) ([]byte, error) {
	switch path := strings.Join(parts, "/"); {
	case path == "version":
		return serverVersion()
	case path == "api":
		return json.Marshal(metav1.APIVersions{TypeMeta: typeMeta("APIVersions"), Versions: []string{"v1"}})
	case path == "apis":
		return groupList()
	case parts[0] == "api":
		return resourceList(schema.GroupVersion{Version: parts[1]})
	case parts[0] == "apis" && len(parts) == 3:
		return resourceList(schema.GroupVersion{Group: parts[1], Version: parts[2]})
	case parts[0] == "apis":
		group, err := groupNamed(parts[1])
		if err != nil {
			return nil, err
		}
		if group.Versions == nil {
			return nil, unserved()
		}
		group.TypeMeta = typeMeta("APIGroup")
		return json.Marshal(group)
	default:
		return nil, unsupported("request /%s from the API server", path)
	}
}

func typeMeta(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

func serverVersion() ([]byte, error) {
	if setup.IsOver {
		return host.Discover(host.Kind{APIVersion: "v1"}, host.Options{Server: true})
	}
	minor := fmt.Sprint(setup.Input.Minor + kubernetesLead)
	setup.Warn("set-up asks for the server's version (%s), and is told 1.%s: it runs at build time, with no cluster", setup.Place(), minor)
	return json.Marshal(version.Info{Major: "1", Minor: minor, GitVersion: "v1." + minor + ".0"})
}

func groupsInRules() (groups []string) {
	for _, rule := range setup.Input.Rules {
		groups = append(groups, rule.APIGroups...)
	}
	if slices.Contains(groups, "*") {
		for _, scheme := range schemes() {
			for _, version := range scheme.PrioritizedVersionsAllGroups() {
				groups = append(groups, version.Group)
			}
		}
	}
	slices.Sort(groups)
	return slices.DeleteFunc(slices.Compact(groups), func(group string) bool { return group == "*" })
}

func groupList() ([]byte, error) {
	list := metav1.APIGroupList{TypeMeta: typeMeta("APIGroupList")}
	for _, name := range groupsInRules() {
		group, err := groupNamed(name)
		if err != nil {
			return nil, err
		}
		if name != "" && group.Versions != nil {
			list.Groups = append(list.Groups, group)
		}
	}
	return json.Marshal(list)
}

func groupNamed(name string) (metav1.APIGroup, error) {
	group := metav1.APIGroup{Name: name}
	resources, err := search{group: name}.run()
	add := func(version schema.GroupVersion) {
		entry := metav1.GroupVersionForDiscovery{GroupVersion: version.String(), Version: version.Version}
		if !slices.Contains(group.Versions, entry) {
			group.Versions = append(group.Versions, entry)
			group.PreferredVersion = group.Versions[0]
		}
	}
	for _, resource := range resources {
		add(GVKOf(resource.Kind).GroupVersion())
	}
	// The host names only the preferred versions. Any other that matters has types in the scheme.
	if Scheme != nil && resources != nil {
		for _, version := range Scheme.PrioritizedVersionsForGroup(name) {
			if served, _ := (search{group: name, version: version.Version}).run(); len(served) > 0 {
				add(version)
			}
		}
	}
	return group, err
}

func resourceList(version schema.GroupVersion) ([]byte, error) {
	resources, err := search{group: version.Group, version: version.Version}.run()
	if err != nil {
		return nil, err
	}
	if len(resources) == 0 {
		return nil, unserved()
	}
	list := metav1.APIResourceList{TypeMeta: typeMeta("APIResourceList"), GroupVersion: version.String()}
	for _, own := range resources {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: own.Plural, SingularName: strings.ToLower(own.Kind.Kind), Namespaced: own.Namespaced, Kind: own.Kind.Kind, Verbs: verbs,
		})
	}
	return json.Marshal(list)
}
