package agent

import (
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/registry"
)

// Where an injected pod has the agent's files. The paths are Istio's.
const (
	TokenFile  = "/var/run/secrets/tokens/istio-token"
	RootFile   = "/var/run/secrets/istio/root-cert.pem"
	LabelsFile = "/etc/istio/pod/labels"
	Dir        = "/etc/istio/proxy"
)

// ReadLabels reads the downward API's lines of the form key="value". The overrides win over them.
func ReadLabels(path string, overrides registry.Labels) (registry.Labels, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	labels := registry.Labels{}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		key, quoted, _ := strings.Cut(line, "=")
		if labels[key], err = strconv.Unquote(quoted); err != nil {
			return nil, fmt.Errorf(`%s:%d: want key="value"`, path, i+1)
		}
	}
	maps.Copy(labels, overrides)
	return labels, nil
}
