package sdk

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"pintle.dev/sdk/logs"
)

// settings are a Plugin's, for any Go operator.
type settings struct {
	Env       map[string]variable `json:"env"`
	Verbosity *int                `json:"verbosity"`
}

// A variable may be typed without quotes, as a number or a boolean.
type variable string

func (v *variable) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		return json.Unmarshal(data, (*string)(v))
	case '{', '[':
		return fmt.Errorf("a variable's value must be text")
	}
	*v = variable(data)
	return nil
}

func parseSettings(data []byte) (parsed settings, err error) {
	if string(data) == "{}" {
		return parsed, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&parsed); err != nil {
		return parsed, fmt.Errorf("a Go operator's settings are `env` and `verbosity`: %w", err)
	}
	for name, value := range parsed.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(string(value), "\x00") {
			return parsed, fmt.Errorf("settings.env: the variable %q cannot be set", name)
		}
	}
	return parsed, nil
}

func (s settings) apply() error {
	if s.Verbosity != nil {
		logs.Verbosity = *s.Verbosity
	}
	for name, value := range s.Env {
		if err := os.Setenv(name, string(value)); err != nil {
			return err
		}
	}
	return nil
}
