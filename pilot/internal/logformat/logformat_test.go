package logformat

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func textFormats(t *testing.T) []string {
	written, err := os.ReadFile("testdata/formats.txt")
	harness.Must(t, err)
	formats := append(strings.Split(strings.TrimSpace(string(written)), "\n"), "% ", "%REQ(a\nb)%", "%REQ(a\rb)%", "%REQ(a\x00b)%", "a\x00b")
	for name := range operators {
		for _, tail := range []string{"", "(x)", ":3", "(x):3"} {
			formats = append(formats, "%"+name+tail+"%")
		}
	}
	for _, signature := range celFunctions {
		name, arity, _ := strings.Cut(signature, "/")
		if strings.HasPrefix(name, ".") {
			name = "a" + name
		}
		formats = append(formats, fmt.Sprintf("%%CEL(%s(%s))%%", name, map[string]string{"1": "b", "2": "b, c"}[arity]))
	}
	return formats
}

var jsonFormats = []string{
	`{}`, `{"%": "a key is not a format"}`, `{"a": null, "b": true, "c": 1.5, "d": [[], {}], "": "", "e": "%RESPONSE_CODE%"}`,
	`{"a": "%"}`, `{"a": {"b": ["%RESPONSE_COD%"]}}`,
	strings.Repeat(`{"a":`, maxDepth) + `"%DURATION%"` + strings.Repeat("}", maxDepth),
}

func TestEnvoyAgreesOnEveryFormat(t *testing.T) {
	var (
		logFormats []string
		verdicts   []*Fault
	)
	for _, format := range textFormats(t) {
		quoted, err := json.Marshal(format)
		harness.Must(t, err)
		logFormats, verdicts = append(logFormats, fmt.Sprintf(`{"text_format_source": {"inline_string": %s}}`, quoted)), append(verdicts, CheckText(format))
	}
	for _, format := range jsonFormats {
		logFormats, verdicts = append(logFormats, fmt.Sprintf(`{"json_format": %s}`, format)), append(verdicts, CheckJSON(format))
	}
	for i, envoys := range askEnvoy(t, logFormats) {
		if (envoys == "") != (verdicts[i] == nil) {
			t.Errorf("%s\n  Envoy: %s\n  check: %v", logFormats[i], envoys, verdicts[i])
		}
	}
}

// askEnvoy gives Envoy a listener for each format, and returns why it rejects each, if it does.
func askEnvoy(t *testing.T, logFormats []string) []string {
	var listeners []string
	for i, format := range logFormats {
		listeners = append(listeners, fmt.Sprintf(`{
			"@type": "type.googleapis.com/envoy.config.listener.v3.Listener", "name": "%d", "stat_prefix": "all", "bind_to_port": false,
			"address": {"socket_address": {"address": "127.0.0.1", "port_value": %d}}, "filter_chains": [{}],
			"access_log": [{"name": "file", "typed_config": {
				"@type": "type.googleapis.com/envoy.extensions.access_loggers.file.v3.FileAccessLog", "path": "/dev/null", "log_format": %s}}]}`, i, 1+i, format))
	}
	file := filepath.Join(t.TempDir(), "listeners.json")
	harness.Must(t, os.WriteFile(file, []byte(`{"resources": [`+strings.Join(listeners, ",")+`]}`), 0o600))
	envoy := harness.StartEnvoy(t, harness.EnvoyOptions{AllowRejections: true, Args: []string{"--log-level", "error"}, Bootstrap: fmt.Sprintf(
		`{node: {id: test, cluster: test}, dynamic_resources: {lds_config: {path_config_source: {path: %q}}}}`, file)})

	page, err := envoy.Get("/config_dump?resource=dynamic_listeners")
	harness.Must(t, err)
	var dump struct {
		Configs []struct {
			Error *struct {
				Listener struct{ Name string } `json:"failed_configuration"`
				Details  string
			} `json:"error_state"`
		}
	}
	harness.Must(t, json.Unmarshal([]byte(page), &dump))
	reasons := make([]string, len(logFormats))
	for _, config := range dump.Configs {
		if config.Error != nil {
			i, err := strconv.Atoi(config.Error.Listener.Name)
			harness.Must(t, err)
			reasons[i] = config.Error.Details
		}
	}
	return reasons
}
