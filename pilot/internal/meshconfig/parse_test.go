package meshconfig

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fairway-mesh/fairway/registry"
)

func defaults() *Config { return Default("istio-system", "cluster.local") }

func parse(t *testing.T, text string) *Config {
	t.Helper()
	config, err := Parse("mesh", []byte(text), defaults())
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestAFileWithoutSettingsKeepsTheDefaults(t *testing.T) {
	for _, text := range []string{"", "# nothing\n", "{}", "---\n", "trustDomain:\nconnectTimeout: null\n", "\ufefftrustDomain: cluster.local\r\n"} {
		if got := parse(t, text); !got.Equal(defaults()) {
			t.Errorf("%q gives %+v", text, got)
		}
	}
}

const everySetting = `
rootNamespace: mesh
trustDomain: example.org
trustDomainAliases: [old.example.org]
defaultServiceExportTo: ["."]
defaultVirtualServiceExportTo: [shop]
defaultDestinationRuleExportTo: ["~"]
outboundTrafficPolicy: {mode: REGISTRY_ONLY}
connectTimeout: 1m30s
protocolDetectionTimeout: 100ms
enableAutoMtls: false
localityLbSetting: {enabled: false}
pathNormalization: {normalization: MERGE_SLASHES}
accessLogFile: /dev/stdout
accessLogEncoding: JSON
defaultConfig: {gatewayTopology: {numTrustedProxies: 2}}
accessLogFormat: '{"status": "%RESPONSE_CODE%"}'
`

func TestSettings(t *testing.T) {
	want := &Config{
		RootNamespace: "mesh", TrustDomain: "example.org", TrustDomainAliases: []string{"old.example.org"},
		DefaultServiceExportTo: registry.ExportTo{"."}, DefaultVirtualServiceExportTo: registry.ExportTo{"shop"}, DefaultDestinationRuleExportTo: registry.ExportTo{"~"},
		RegistryOnly: true, ConnectTimeout: 90 * time.Second, ProtocolDetectionTimeout: 100 * time.Millisecond, PathNormalization: NormalizeMergeSlashes,
		AccessLogFile: "/dev/stdout", AccessLogEncoding: EncodingJSON, AccessLogFormat: `{"status": "%RESPONSE_CODE%"}`,
		TrustedProxies: 2, Limits: defaults().Limits, clusterLocal: defaults().clusterLocal,
		DefaultProviders: defaults().DefaultProviders, Tracing: defaults().Tracing,
	}
	want.AccessLog, want.Providers = &Provider{Field: "accessLogFile", FileLog: want.ownLog("/dev/stdout")}, want.builtInProviders()
	if got := parse(t, everySetting); !got.Equal(want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDiscoverySelectors(t *testing.T) {
	const text = `discoverySelectors:
- matchLabels: {mesh: "on", env: prod}
- matchExpressions: [{key: team, operator: In, values: [a, b]}]`
	config := parse(t, text)
	for _, c := range []struct {
		labels registry.Labels
		want   bool
	}{
		{registry.Labels{"mesh": "on", "env": "prod"}, true},
		{registry.Labels{"mesh": "on"}, false},
		{registry.Labels{"team": "b"}, true},
		{nil, false},
	} {
		if got := config.Selects(c.labels); got != c.want {
			t.Errorf("Selects(%v) = %t", c.labels, got)
		}
	}
	if !defaults().Selects(nil) || !config.Equal(parse(t, text)) {
		t.Error("the defaults must select everything, and equal files give equal settings")
	}
}

func TestTheMostSpecificClusterLocalPatternDecides(t *testing.T) {
	config := parse(t, `serviceSettings:
- {settings: {clusterLocal: true}, hosts: ["*.db.svc.cluster.local"]}
- {settings: {clusterLocal: false}, hosts: [Shared.db.svc.cluster.local]}`)
	for host, want := range map[string]bool{"main.db": true, "shared.db": false, "cart.shop": false, "dns.kube-system": true, "kubernetes.default": true} {
		if got := config.ClusterLocal(host + ".svc.cluster.local"); got != want {
			t.Errorf("ClusterLocal(%s) = %t", host, got)
		}
	}
}

func TestUnimplementedSettingsAreReported(t *testing.T) {
	got := fmt.Sprint(parse(t, "trustDomain: a\ningressClass: other\ncaCertificates:\n- spiffeBundleUrl: https://example.com\n").Problems)
	want := "[mesh:4: caCertificates[0]: Fairway does not implement this setting; this root is not trusted: give it as pem alone" +
		" mesh:2: ingressClass: Fairway does not implement this setting; it has no effect, so remove it]"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

var mistakes = map[string]string{
	"outboundTraficPolicy: {}":                                     `mesh:1: outboundTraficPolicy: unknown field; did you mean "outboundTrafficPolicy"?`,
	"outboundTrafficPolicy:\n  mode: registry_only":                `mesh:2: outboundTrafficPolicy.mode: "registry_only": not a value of this field; did you mean "REGISTRY_ONLY"?`,
	"connectTimeout: 10":                                           `mesh:1: connectTimeout: "10": must be a duration`,
	"connectTimeout: 0s":                                           `mesh:1: connectTimeout: "0s": too short`,
	"protocolDetectionTimeout: -1s":                                `mesh:1: protocolDetectionTimeout: "-1s": negative`,
	"trustDomain: spiffe://a":                                      `mesh:1: trustDomain: "spiffe://a": not a trust domain`,
	"rootNamespace: Istio":                                         `mesh:1: rootNamespace: "Istio": not a namespace's name`,
	"defaultServiceExportTo:\n- .\n- a/b":                          `mesh:3: defaultServiceExportTo[1]: "a/b": not a namespace`,
	"discoverySelectors:\n- matchExpressions: [{operator: Is}]":    `mesh:2: discoverySelectors[0]: "Is" is not a valid label selector operator`,
	"serviceSettings: [{hosts: [a*]}]":                             `mesh:1: serviceSettings[0].hosts[0]: "a*": not a hostname`,
	"caCertificates: [{pem: text}]":                                `mesh:1: caCertificates[0].pem: holds no certificate`,
	"localityLbSetting: {distribute: [{from: a, to: {b: 60}}]}":    `mesh:1: localityLbSetting.distribute[0].to: the weights add up to 60`,
	"localityLbSetting: {failover: [{from: a, to: a}]}":            `mesh:1: localityLbSetting.failover[0]: from and to must be two different regions`,
	"accessLogEncoding: JSON\naccessLogFormat: '%RESPONSE_CODE%'":  `mesh:2: accessLogFormat: must be a JSON object`,
	"accessLogFormat: '%RESPONSE_COD%'":                            `mesh:1: accessLogFormat: %RESPONSE_COD%: not one of Envoy's operators; did you mean "RESPONSE_CODE"?`,
	"accessLogFormat: 100%":                                        `mesh:1: accessLogFormat: the % of "%" starts no operator; write %OPERATOR%, or %% for a percent sign`,
	"accessLogEncoding: JSON\naccessLogFormat: '{\"a\": [\"%\"]}'": `mesh:2: accessLogFormat: the % of "%" starts no operator`,
	"accessLogFile: /var/log/":                                     `mesh:1: accessLogFile: "/var/log/": not a path that a file can have`,
	"connectTimeout: 315576000000s":                                `mesh:1: connectTimeout: over the limit of 10 years`,
	"protocolDetectionTimeout: 87601h":                             `mesh:1: protocolDetectionTimeout: over the limit of 10 years`,
	"apiVersion: v1\nkind: ConfigMap\ndata: {mesh: ''}":            `mesh:2: kind: unknown field; the file holds MeshConfig's own fields`,
	"trustDomain: a\n---\ntrustDomain: b":                          `mesh:3: mesh config is one document`,
	"- trustDomain: a":                                             `mesh:1: "[{\"trustDomain\":\"a\"}]": must be an object`,
}

func TestMistakesNameLineAndField(t *testing.T) {
	for text, want := range mistakes {
		if _, err := Parse("mesh", []byte(text), defaults()); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestFailoverPriorityMustFitEnvoysPriorities(t *testing.T) {
	for failover, limit := range map[string]int{"[]": 128, "[{from: a, to: b}]": 24} {
		text := func(labels int) string {
			return "localityLbSetting: {failover: " + failover + ", failoverPriority: [" + strings.Repeat("a,", labels) + "]}"
		}
		parse(t, text(limit))
		if _, err := Parse("mesh", []byte(text(limit+1)), defaults()); err == nil || !strings.Contains(err.Error(), fmt.Sprint("limit of ", limit)) {
			t.Errorf("%d labels beside %s: %v", limit+1, failover, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everySetting)
	for text := range mistakes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		base := defaults()
		config, err := Parse("mesh", []byte(text), base)
		if !base.Equal(defaults()) {
			t.Error("the defaults were modified")
		}
		if err != nil && !strings.HasPrefix(err.Error(), "mesh:") {
			t.Errorf("an error without a line: %v", err)
		}
		if again, _ := Parse("mesh", []byte(text), base); !config.Equal(again) {
			t.Error("two readings differ")
		}
	})
}
