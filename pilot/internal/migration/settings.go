package migration

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
)

const useValues = "install Fairway with the values that `fairway migrate` prints"

// convenient are the fields of mesh config that have no say in who may reach what. Any other, also one that
// is unknown here, counts for security.
var convenient = []string{
	"accessLogFile", "accessLogFormat", "accessLogEncoding", "enableEnvoyAccessLogService", "disableEnvoyListenerLog",
	"enableTracing", "enablePrometheusMerge", "defaultProviders", "inboundClusterStatName", "outboundClusterStatName",
	"connectTimeout", "protocolDetectionTimeout", "tcpKeepalive", "localityLbSetting", "dnsRefreshRate", "h2UpgradePolicy",
	"defaultHttpRetryPolicy", "proxyListenPort", "proxyInboundListenPort", "defaultConfig",
}

func concernsSecurity(path string) bool {
	for _, guard := range []string{"gatewayTopology", "proxyHeaders", "caCertificatesPem", "controlPlaneAuthPolicy", "privateKeyProvider", "interceptionMode"} {
		if strings.HasPrefix(path, "defaultConfig."+guard) {
			return true
		}
	}
	if variable, isVariable := strings.CutPrefix(path, "defaultConfig.proxyMetadata."); isVariable {
		return guardsSecurity(variable)
	}
	return !slices.Contains(convenient, topField(path))
}

// consequences say what it means if the two disagree about a field.
var consequences = map[string]string{
	"trustDomain":           ". Identities change with it: a policy that names principals, a DENY too, stops matching, and sidecars of the two refuse each other",
	"outboundTrafficPolicy": ". It decides whether sidecars may reach destinations that the mesh does not know",
	"rootNamespace":         ". The policies for the whole mesh are those of that namespace",
}

func (f *finder) lostMeshSettings(i *istiod) {
	for _, problem := range i.mesh.lost {
		fairway, remedy := "does not: "+problem.Reason, problem.Remedy
		if problem.Severity == registry.Unsupported {
			fairway = "does not implement it"
		}
		// To remove it from istiod's would hide the difference, and change the mesh just the same.
		if remedy == "" || strings.HasSuffix(remedy, "remove it") {
			remedy = "see whether the mesh depends on it"
		}
		f.add(difference.Row{
			ID: "mesh-config-unsupported", Case: "The mesh config sets `" + problem.Field + "`", Security: concernsSecurity(problem.Field),
			Istiod: "acts on it", Fairway: fairway, Remedy: remedy,
		}, i.meshRef)
	}
}

// meshSettings reports each field that would change Fairway's behaviour if it had istiod's value.
func (f *finder) meshSettings(i *istiod, target *fairway) {
	current, err := meshconfig.Parse("mesh", encode(target.mesh), target.defaults())
	if err != nil { // it has been parsed before
		return
	}
	fields := maps.Clone(target.mesh)
	maps.Copy(fields, i.mesh.values)
	for _, field := range slices.Sorted(maps.Keys(fields)) {
		changed := maps.Clone(target.mesh)
		changed[field] = i.mesh.values[field]
		config, err := meshconfig.Parse("mesh", encode(changed), target.defaults())
		if err == nil && config.SameEffect(current) {
			continue
		}
		f.add(difference.Row{
			ID: "mesh-config", Case: "The mesh config's `" + field + "` differs",
			Security: concernsSecurity(field) || err == nil && config.TrustedProxies != current.TrustedProxies,
			Istiod:   "has " + show(field, i.mesh.values[field]), Fairway: target.which() + show(field, target.mesh[field]) + consequences[field],
			Remedy: useValues, Carried: true,
		}, i.meshRef)
	}
}

func show(field string, value any) string {
	switch {
	case value == nil:
		return "the default"
	case field == "extensionProviders" || field == "defaultConfig" || field == "caCertificates": // long, and may hold credentials
		return "its own"
	}
	return "`" + brief.Text(strings.Trim(string(encode(value)), `"`), 200) + "`"
}

const (
	defaultClusterID     = "Kubernetes"
	defaultRootConfigMap = "istio-ca-root-cert"
)

func (i *istiod) domain() string { return cmp.Or(i.flags["domain"], defaultDomain) }

func (i *istiod) clusterID() string {
	return cmp.Or(i.flags["clusterID"], i.env("CLUSTER_ID"), defaultClusterID)
}

func (i *istiod) rootConfigMap() string {
	return cmp.Or(i.env("PILOT_CA_CERT_CONFIGMAP"), defaultRootConfigMap)
}

// capturesDNS is off in Istio unless the mesh config turns it on, and on in Fairway.
func (c *carriedMesh) capturesDNS() bool {
	config, err := c.parse()
	if err != nil {
		return false
	}
	on, _ := strconv.ParseBool(config.Proxy.Environment[capture.DNSCaptureEnv])
	return on
}

// flagSettings compares what both are told outside the mesh config.
func (f *finder) flagSettings(i *istiod, target *fairway) {
	compare := func(what, theirs, ours string) {
		if theirs != ours {
			f.add(difference.Row{
				ID: "setting", Case: what + " differs", Istiod: "has `" + theirs + "`", Fairway: target.which() + "`" + ours + "`", Remedy: useValues, Carried: true,
			}, i.ref())
		}
	}
	if i.deployment != nil {
		compare("The cluster's DNS domain", i.domain(), target.domain())
		compare("The cluster's ID", i.clusterID(), cmp.Or(target.flags["clusterID"], defaultClusterID))
		compare("The name of the roots' ConfigMap", i.rootConfigMap(), cmp.Or(target.flags["rootCertConfigMap"], defaultRootConfigMap))
	}
	if i.mesh != nil && target.mesh != nil {
		ours := target.flags["sidecarDNSCapture"] != "false"
		if config, err := meshconfig.Parse("mesh", encode(target.mesh), target.defaults()); err == nil {
			if on, err := strconv.ParseBool(config.Proxy.Environment[capture.DNSCaptureEnv]); err == nil {
				ours = on
			}
		}
		compare("Whether sidecars capture DNS", strconv.FormatBool(i.mesh.capturesDNS()), strconv.FormatBool(ours))
	}
	if target.namespace != i.Namespace {
		f.add(difference.Row{
			ID: "root", Case: "The two are in different namespaces", Security: true, Carried: true,
			Istiod:  "signs with the CA in " + i.Namespace,
			Fairway: "signs with the one in " + target.namespace + ", and sidecars of the two trust each other only if both have one root",
			Remedy:  "install Fairway in " + i.Namespace,
		}, i.ref())
	}
}
