package proxysettings

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// agentVariables are those of Istio's that Fairway honours, each with the check of its value.
var agentVariables = map[string]func(string) error{
	capture.DNSCaptureEnv:  checkBool,
	capture.HTTP10Env:      checkBool,
	capture.IdleTimeoutEnv: func(text string) error { return new(proxy.Connections).SetIdleTimeout(text) },
	autoAllocateEnv:        func(string) error { return nil },
}

const autoAllocateEnv = "ISTIO_META_DNS_AUTO_ALLOCATE"

func isFalse(text string) bool {
	value, err := strconv.ParseBool(text)
	return err == nil && !value
}

func checkBool(text string) error {
	if _, err := strconv.ParseBool(text); err != nil {
		return errors.New("want true or false, or 1 or 0")
	}
	return nil
}

// istioPrefixes begin the names of the variables that configure Istio's agent.
var istioPrefixes = strings.Fields(`ISTIO PILOT_ PROXY_CONFIG XDS_ CA_ SECRET_ ECC_ WASM_ ENVOY_ DNS_ CREDENTIAL_ WORKLOAD_ FILE_ PEER_METADATA_
	BOOTSTRAP_XDS_AGENT JWT_POLICY PROV_CERT OUTPUT_CERTS PKCS8_KEY TRUST_DOMAIN MINIMUM_DRAIN_DURATION EXIT_ON_ZERO_ACTIVE_CONNECTIONS`)

// reserved reports whether a variable says who the proxy is, or what code it runs. Whoever may write
// a Gateway or a ProxyConfig must not thereby choose either.
func reserved(name string) bool {
	return strings.HasPrefix(name, "LD_") || slices.Contains([]string{
		"POD_NAME", "POD_NAMESPACE", "SERVICE_ACCOUNT", "NODE_NAME", "INSTANCE_IPS", capture.DisableEnvoyEnv, "PATH", "GCONV_PATH", "GLIBC_TUNABLES",
	}, name)
}

// maxEnvironmentBytes is well below what Linux allows a process.
const maxEnvironmentBytes = 64 << 10

func (r *reader) environment(field string, written map[string]string) {
	size := 0
	for _, name := range slices.Sorted(maps.Keys(written)) {
		at, value, check := field+"."+name, written[name], agentVariables[name]
		size += len(name) + len(value)
		switch {
		case check != nil && value == "":
			continue
		case name == autoAllocateEnv && isFalse(value):
			r.unsupported(at, "has no effect: automatic addresses always come with DNS capture", "remove it, or turn off "+capture.DNSCaptureEnv)
			continue
		case check != nil:
			if err := check(value); err != nil {
				r.invalid(at, "", err.Error(), "correct it")
				continue
			}
		case slices.ContainsFunc(istioPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }):
			r.unimplemented(at)
			continue
		case reserved(name) || len(validation.IsEnvVarName(name)) > 0 || strings.ContainsRune(value, 0):
			r.unsupported(at, "is not a variable that may be set, so it has no effect", "remove it")
			continue
		case size > maxEnvironmentBytes:
			r.invalid(at, "", "takes the variables over the limit of 64 KiB", "shorten them")
			return
		}
		if r.Environment == nil {
			r.Environment = map[string]string{}
		}
		r.Environment[name] = value
	}
}
