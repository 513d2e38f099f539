package virtualservice

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/testing/protocmp"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/manifest"
)

func httpRule(t *testing.T, yaml string) *networking.HTTPRoute {
	t.Helper()
	documents, err := manifest.Parse("case.yaml", []byte("{"+yaml+"}"))
	if err != nil {
		t.Fatal(err)
	}
	rule := new(networking.HTTPRoute)
	if err := protojson.Unmarshal(documents[0].JSON, rule); err != nil {
		t.Fatal(err)
	}
	return rule
}

func TestDelegateStaysWithinItsRoot(t *testing.T) {
	const outside = ""
	for _, c := range []struct{ root, own, want string }{
		{`{uri: {prefix: /a}}`, ``, `{uri: {prefix: /a}}`},
		{``, `{uri: {regex: a}}`, `{uri: {regex: a}}`},
		{`{uri: {prefix: /a}}, {uri: {prefix: /b}}`, `{uri: {exact: /b/c}}`, `{uri: {exact: /b/c}}`},
		{`{port: 1}, {port: 2}`, `{method: {exact: GET}}`, `{port: 1, method: {exact: GET}}, {port: 2, method: {exact: GET}}`},
		{`{headers: {a: {exact: x}, b: {}}}`, `{headers: {a: {}, b: {prefix: z}}}`, `{headers: {a: {exact: x}, b: {prefix: z}}}`},
		{`{withoutHeaders: {a: {prefix: x}}}`, `{withoutHeaders: {a: {exact: xy}}}`, `{withoutHeaders: {a: {prefix: x}}}`},
		{`{withoutHeaders: {a: {exact: x}}}`, `{withoutHeaders: {a: {}}}`, `{withoutHeaders: {a: {}}}`},
		{`{gateways: [a, b], sourceNamespace: c}`, `{gateways: [b]}`, `{gateways: [b], sourceNamespace: c}`},
		{`{uri: {prefix: /a}}`, `{uri: {prefix: /}}`, outside},
		{`{uri: {prefix: /a}}`, `{uri: {prefix: /a/b}}, {uri: {exact: /b}}`, outside},
		{`{uri: {prefix: /a}}`, `{uri: {regex: "/a|/b"}}`, outside},
		{`{uri: {exact: /a}}`, `{uri: {prefix: /a}}`, outside},
		{`{uri: {prefix: /a}}`, `{ignoreUriCase: true}`, outside},
		{`{port: 1}`, `{port: 2}`, outside},
		{`{sourceLabels: {a: b}}`, `{sourceLabels: {a: c}}`, outside},
		{`{gateways: [a]}`, `{gateways: [mesh]}`, outside},
	} {
		got, err := inherit(httpRule(t, "match: ["+c.root+"]"), httpRule(t, "match: ["+c.own+"]"))
		if (err != nil) != (c.want == outside) {
			t.Errorf("%s below %s: got %v and error %v, want %q", c.own, c.root, got, err, c.want)
		} else if diff := cmp.Diff(httpRule(t, "match: ["+c.want+"]"), got, protocmp.Transform()); err == nil && diff != "" {
			t.Errorf("%s below %s (-want +got):\n%s", c.own, c.root, diff)
		}
	}
}

func TestDelegateInheritsWhatItDoesNotSet(t *testing.T) {
	got, err := inherit(
		httpRule(t, `name: a, delegate: {name: b}, timeout: 1s, retries: {attempts: 1}, mirror: {host: c}`),
		httpRule(t, `name: b, timeout: 0s, mirrors: [{destination: {host: d}}]`))
	if err != nil {
		t.Fatal(err)
	}
	want := httpRule(t, `name: a-b, timeout: 0s, retries: {attempts: 1}, mirrors: [{destination: {host: d}}]`)
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
