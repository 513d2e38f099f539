package migration

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/difference"
)

// settledVariables change nothing that a proxy does, or are carried over. Any other is reported, so one
// of a later Istio is never passed over.
var settledVariables = strings.Fields(`
	REVISION POD_NAME POD_NAMESPACE SERVICE_ACCOUNT KUBECONFIG PLATFORM GOMEMLIMIT GOMAXPROCS GOGC
	CLUSTER_ID PILOT_CA_CERT_CONFIGMAP SHARED_MESH_CONFIG CA_TRUSTED_NODE_ACCOUNTS
	PILOT_ENABLE_AMBIENT PILOT_ENABLE_ANALYSIS ENABLE_NATIVE_SIDECARS ISTIO_DELTA_XDS ENABLE_DEBUG_ON_HTTP
	INJECTION_WEBHOOK_CONFIG_NAME VALIDATION_WEBHOOK_CONFIG_NAME PILOT_ENABLE_NODE_UNTAINT_CONTROLLERS
	PILOT_DEBOUNCE_AFTER PILOT_DEBOUNCE_MAX PILOT_ENABLE_EDS_DEBOUNCE PILOT_PUSH_THROTTLE PILOT_MAX_REQUESTS_PER_SECOND
	PILOT_ENABLE_XDS_CACHE PILOT_XDS_CACHE_SIZE PILOT_FILTER_GATEWAY_CLUSTER_CONFIG`)

// usualValues are what Istio's charts, of this release or earlier ones, write unless told otherwise.
var usualValues = map[string]string{
	"PILOT_CERT_PROVIDER": "istiod", "JWT_POLICY": "third-party-jwt", "ENABLE_CA_SERVER": "true", "EXTERNAL_ISTIOD": "false",
	"PILOT_ENABLE_PROTOCOL_SNIFFING_FOR_INBOUND": "true", "PILOT_ENABLE_PROTOCOL_SNIFFING_FOR_OUTBOUND": "true",
}

var settledFlags = strings.Fields(`
	domain clusterID meshConfig namespace n kubeconfig monitoringAddr httpAddr httpsAddr grpcAddr secureGRPCAddr profile shutdownDuration
	keepaliveInterval keepaliveTimeout keepaliveMaxServerConnectionAge kubernetesApiQPS kubernetesApiBurst`)

// guardsSecurity guesses from the name of a variable or a flag.
func guardsSecurity(name string) bool {
	words := strings.FieldsFunc(strings.ToUpper(name), func(r rune) bool { return r == '_' || r == '-' })
	return slices.ContainsFunc(words, func(word string) bool {
		return word == "CA" || slices.ContainsFunc(
			[]string{"CERT", "AUTH", "TRUST", "JWT", "JWKS", "TLS", "COMPLIANCE", "POLIC", "IDENTITY", "SCOPE", "SECRET", "TOKEN", "CITADEL", "CRL", "CIDR", "RESOURCES", "WATCH"},
			func(part string) bool { return strings.Contains(word, part) })
	})
}

func (f *finder) environment(i *istiod) {
	report := func(name, setting string) {
		f.add(difference.Row{
			ID: "environment", Case: "istiod is started with `" + setting + "`", Security: guardsSecurity(name),
			Istiod: "acts on it", Fairway: "does not read it", Remedy: "look up what it does in Istio's reference, and see whether the mesh depends on that",
		}, i.ref())
	}
	for _, variable := range i.container.Env {
		if !settled(variable) {
			report(variable.Name, withValue(variable.Name, variable.Value))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(i.flags)) {
		if !slices.Contains(settledFlags, name) && !strings.HasPrefix(name, "log_") && !strings.HasPrefix(name, "ctrlz_") {
			report(name, withValue("--"+name, i.flags[name]))
		}
	}
	network := f.namespaces[i.Namespace]["topology.istio.io/network"]
	if i.injector != nil {
		network = cmp.Or(network, i.injector.Global.Network)
	}
	if i.networks || network != "" {
		f.add(difference.Row{
			ID: "networks", Case: "The mesh is divided into networks",
			Istiod: "reaches the pods of another network through its gateway", Fairway: "takes every pod's address for reachable",
			Remedy: "move only if the pods of all the mesh's clusters reach each other directly",
		}, i.meshRef)
	}
}

func settled(variable corev1.EnvVar) bool {
	switch usual, known := usualValues[variable.Name]; {
	case variable.ValueFrom != nil:
		// What is carried over must be written out, or its value is not known.
		return slices.Contains(settledVariables, variable.Name) &&
			!slices.Contains([]string{"CLUSTER_ID", "PILOT_CA_CERT_CONFIGMAP", "SHARED_MESH_CONFIG"}, variable.Name)
	case known:
		return variable.Value == usual
	case variable.Name == "PILOT_TRACE_SAMPLING": // the mesh config cannot say 0
		percent, err := strconv.ParseFloat(variable.Value, 64)
		return err == nil && percent > 0
	}
	return slices.Contains(settledVariables, variable.Name)
}

// withValue shows only a value that cannot be a credential.
func withValue(name, value string) string {
	if _, err := strconv.ParseBool(value); err == nil {
		return name + "=" + value
	}
	return name
}
