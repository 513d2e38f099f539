package migration

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/registry"
)

// An injector is the part of the ConfigMap istio-sidecar-injector that matters here, from both of its keys.
type injector struct {
	ref    registry.Ref
	editor string // the command that last changed "config" in place, if any

	// From "config".
	Policy              string
	DefaultTemplates    []string
	Templates           map[string]string
	NeverInjectSelector []metav1.LabelSelector
	InjectedAnnotations map[string]string

	// From "values".
	SidecarInjectorWebhook struct {
		Templates                 map[string]string
		RewriteAppHTTPProbe       *bool
		EnableNamespacesByDefault bool
	}
	Global struct {
		CAAddress, Network string
		MountMtlsCerts     bool
		Proxy              struct {
			Resources *corev1.ResourceRequirements

			IncludeIPRanges, ExcludeIPRanges           *scalar
			IncludeInboundPorts, ExcludeInboundPorts   *scalar
			IncludeOutboundPorts, ExcludeOutboundPorts *scalar
		}
	}
}

// A scalar is a string that Helm may have written as a number.
type scalar string

func (s *scalar) UnmarshalJSON(text []byte) error { return yaml.Unmarshal(text, (*string)(s)) }

func (r *reader) readInjector(ctx context.Context, i *istiod) {
	name := i.objectName("istio-sidecar-injector")
	stored, err := r.configMap(ctx, i.Namespace, name)
	if apierrors.IsNotFound(err) && r.injectorsSeen && len(i.hooks) == 0 {
		return // it injects nothing
	}
	in := &injector{ref: registry.Ref{Kind: "ConfigMap", Namespace: i.Namespace, Name: name}}
	if err == nil {
		err = errors.Join(yaml.Unmarshal([]byte(stored.Data["config"]), in), yaml.Unmarshal([]byte(stored.Data["values"]), in))
	}
	if err != nil {
		r.gap("The injection templates and settings of "+i.String(), err)
		return
	}
	i.injector, in.editor = in, editorOf(stored)
	if slices.ContainsFunc(slices.Collect(maps.Keys(in.Templates)), in.isStock) {
		r.Gaps = append(r.Gaps, difference.Gap{
			What:   "Whether the stock injection templates of " + i.String() + " have been edited",
			Reason: "Fairway has no copy of Istio's: compare " + in.ref.String() + " with what Istio's chart of that version renders", Minor: true,
		})
	}
}

// editorOf goes by the field's manager. An edit that was applied as a whole file looks like an installation.
func editorOf(stored *corev1.ConfigMap) string {
	for _, entry := range stored.ManagedFields {
		var fields struct {
			Data struct {
				Config *struct{} `json:"f:config"`
			} `json:"f:data"`
		}
		byHand := slices.Contains([]string{"kubectl-edit", "kubectl-patch", "kubectl-replace"}, entry.Manager)
		if byHand && entry.FieldsV1 != nil && json.Unmarshal(encode(entry.FieldsV1), &fields) == nil && fields.Data.Config != nil {
			return strings.Replace(entry.Manager, "-", " ", 1)
		}
	}
	return ""
}

var stockTemplates = []string{"sidecar", "gateway", "grpc-simple", "grpc-agent", "waypoint", "kube-gateway", "agentgateway", "agentgateway-waypoint"}

func (in *injector) isStock(template string) bool {
	_, own := in.SidecarInjectorWebhook.Templates[template]
	return !own && slices.Contains(stockTemplates, template)
}

func (f *finder) injectorSettings(in *injector) {
	report := func(id, when string, security bool, istiod, fairway, remedy string) {
		f.add(difference.Row{ID: id, Case: when, Security: security, Istiod: istiod, Fairway: fairway, Remedy: remedy}, in.ref)
	}
	for _, name := range slices.Sorted(maps.Keys(in.Templates)) {
		if !in.isStock(name) {
			report("injection-template", "The injector has a template of your own, `"+name+"`", false,
				"applies it to the pods that get it", "has no templates", "put what it adds in the pods' own specs")
		}
	}
	if in.editor != "" {
		report("injection-template", "The injector's config, which holds its templates, was changed with `"+in.editor+"`", false,
			"injects pods as it now says", "has no templates", "compare it with Istio's chart, and put what the change adds in the pods' own specs")
	}
	if len(in.DefaultTemplates) > 0 && !slices.Equal(in.DefaultTemplates, []string{"sidecar"}) {
		report("injection-template", "The injector's `defaultTemplates` are not just `sidecar`", false,
			"applies those to every pod", "injects its plain sidecar", "put what they add in the pods' own specs")
	}
	const optOut = "label those pods `" + capture.InjectKey + "=false`"
	if in.Policy == "disabled" {
		report("injection-policy", "The injector's `policy` is `disabled`", false,
			"leaves out the pods of a labelled namespace that do not ask for a sidecar", "injects them", optOut)
	}
	if len(in.NeverInjectSelector) > 0 {
		report("injection-policy", "The injector has a `neverInjectSelector`", false, "leaves out the pods that it selects", "injects them", optOut)
	}
	for _, name := range slices.Sorted(maps.Keys(in.InjectedAnnotations)) {
		report("injection-setting", "The injector adds the annotation `"+name+"`", true,
			"puts it on every injected pod", "does not, though it may be one that confines the pod", "add it to the pods' templates")
	}
	if rewrite := in.SidecarInjectorWebhook.RewriteAppHTTPProbe; rewrite != nil && !*rewrite {
		report("injection-setting", "The injector's `rewriteAppHTTPProbe` is off", false,
			"leaves probes as they are", "sends them through the agent", "annotate the pods `sidecar.istio.io/rewriteAppHTTPProbers: \"false\"`")
	}
	if in.Global.CAAddress != "" || in.Global.MountMtlsCerts {
		report("external-ca", "Proxies get their certificates elsewhere than from istiod", true,
			"has them use `global.caAddress`, or mounted files", "signs them itself, with another root unless it is given yours",
			"put an intermediate of that CA in the Secret `cacerts` before you install")
	}
	proxy := in.Global.Proxy
	for _, setting := range []struct {
		name              string
		value             *scalar
		usual, annotation string
	}{
		{"includeIPRanges", proxy.IncludeIPRanges, "*", capture.IncludeOutboundIPRanges},
		{"excludeIPRanges", proxy.ExcludeIPRanges, "", capture.ExcludeOutboundIPRanges},
		{"includeInboundPorts", proxy.IncludeInboundPorts, "*", capture.IncludeInboundPorts},
		{"excludeInboundPorts", proxy.ExcludeInboundPorts, "", capture.ExcludeInboundPorts},
		{"includeOutboundPorts", proxy.IncludeOutboundPorts, "", capture.IncludeOutboundPorts},
		{"excludeOutboundPorts", proxy.ExcludeOutboundPorts, "", capture.ExcludeOutboundPorts},
	} {
		if value := string(*cmp.Or(setting.value, new(scalar(setting.usual)))); value != setting.usual {
			report("capture-default", "`global.proxy."+setting.name+"` is `"+value+"`", false,
				"redirects every pod's traffic by it", "redirects all traffic, unless a pod says otherwise", "give the pods the annotation `"+setting.annotation+"`")
		}
	}
}
