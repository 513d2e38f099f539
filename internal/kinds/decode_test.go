package kinds_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/kinds"
)

var (
	serviceEntry = kinds.Kind{
		Name:      "ServiceEntry",
		NewSpec:   func() proto.Message { return new(networking.ServiceEntry) },
		NewStatus: func() proto.Message { return new(networking.ServiceEntryStatus) },
	}
	virtualService = kinds.Kind{Name: "VirtualService", NewSpec: func() proto.Message { return new(networking.VirtualService) }}
)

func TestDecodeKeepsWhatItCanRead(t *testing.T) {
	for name, c := range map[string]struct {
		kind       kinds.Kind
		spec, want string
		problems   []string
	}{
		"null spec": {kind: serviceEntry, spec: `null`, want: `{}`},
		"Go durations, wrappers and proto names": {
			kind: virtualService,
			spec: `{"export_to":["."],"http":[{"timeout":"1h30m","mirror_percent":5,"retries":{"perTryTimeout":"500ms","attempts":"2"},"match":[{"headers":{"a":{"exact":"b"}}}]}]}`,
			want: `{"exportTo":["."],"http":[{"timeout":"5400s","mirrorPercent":5,"retries":{"perTryTimeout":"0.5s","attempts":2},"match":[{"headers":{"a":{"exact":"b"}}}]}]}`,
		},
		"misspelt field and value": {
			kind: serviceEntry,
			spec: `{"hosts":["a"],"ports":[{"naem":"http","number":80}],"resolution":"static"}`,
			want: `{"hosts":["a"],"ports":[{"number":80}]}`,
			problems: []string{
				`unsupported spec.ports[0].naem: unknown field; did you mean "name"?`,
				`invalid spec.resolution: "static": not a value of this field; did you mean "STATIC"?`,
			},
		},
		"wrong types": {
			kind: serviceEntry,
			spec: `{"addresses":"1.1.1.1","endpoints":[null,{"labels":{"app":"a","version":1},"ports":{"http":-1}}],"hosts":["a",2,"b"],"workloadSelector":[]}`,
			want: `{"endpoints":[{"labels":{"app":"a"}}],"hosts":["a","b"]}`,
			problems: []string{
				`invalid spec.addresses: "1.1.1.1": must be a list; start each item with "- ", or put the items in [ ]`,
				`invalid spec.endpoints[0]: "null": must be an object; write its fields as "name: value" lines, indented below it`,
				`invalid spec.endpoints[1].labels.version: "1": must be a string; write a single value, in quotes`,
				`invalid spec.endpoints[1].ports.http: "-1": must be a whole number, not negative and within range; write digits only`,
				`invalid spec.hosts[1]: "2": must be a string; write a single value, in quotes`,
				`invalid spec.workloadSelector: "[]": must be an object; write its fields as "name: value" lines, indented below it`,
			},
		},
		"two of a oneof, and a duration without a unit": {
			kind: virtualService,
			spec: `{"http":[{"match":[{"uri":{"exact":"/a","prefix":"/b"}}],"timeout":5}]}`,
			want: `{"http":[{"match":[{"uri":{"exact":"/a"}}]}]}`,
			problems: []string{
				`invalid spec.http[0].match[0].uri.prefix: cannot be set together with exact; keep one of the two`,
				`invalid spec.http[0].timeout: "5": must be a duration; write it with a unit, like 500ms, 30s or 1h30m`,
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			object, err := c.kind.Decode([]byte(`{"metadata":{"name":"n"},"spec":` + c.spec + `}`))
			if err != nil {
				t.Fatal(err)
			}
			want := c.kind.NewSpec()
			if err := protojson.Unmarshal([]byte(c.want), want); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, object.Spec, protocmp.Transform()); diff != "" {
				t.Errorf("spec (-want +got):\n%s", diff)
			}
			var problems []string
			for _, p := range object.Unreadable {
				problems = append(problems, string(p.Severity)+" "+p.String())
			}
			if diff := cmp.Diff(c.problems, problems); diff != "" {
				t.Errorf("problems (-want +got):\n%s", diff)
			}
		})
	}
}

const stored = `{"metadata":{"name":"db","namespace":"shop","creationTimestamp":"2026-01-02T03:04:05Z","managedFields":[{"manager":"kubectl"}]},
"spec":{"hosts":["db.example.com"],"ports":[{"name":"tcp","number":5432}],"resolution":"DNS"},
"status":{"addresses":[{"host":"db.example.com","value":"240.240.0.1"}],"fromALaterVersion":1}}`

func TestDecodeReadsMetadataAndStatusLeniently(t *testing.T) {
	object, err := serviceEntry.Decode([]byte(stored))
	if err != nil || len(object.Unreadable) > 0 {
		t.Fatalf("Decode: %v, %v", err, object.Unreadable)
	}
	if m := object.Meta; m.Name != "db" || m.Namespace != "shop" || m.CreationTimestamp.Year() != 2026 || m.ManagedFields != nil {
		t.Errorf("metadata = %+v", m)
	}
	want := &networking.ServiceEntryStatus{Addresses: []*networking.ServiceEntryAddress{{Host: "db.example.com", Value: "240.240.0.1"}}}
	if !proto.Equal(object.Status, want) {
		t.Errorf("status = %v, want %v", object.Status, want)
	}
}

func TestDecodeRefusesWhatIsNoObject(t *testing.T) {
	for _, text := range []string{``, `[]`, `{"spec":`, `{"metadata":{"name":1}}`} {
		if _, err := serviceEntry.Decode([]byte(text)); err == nil {
			t.Errorf("Decode(%q) succeeded", text)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if _, err := serviceEntry.Decode([]byte(stored)); err != nil {
			b.Fatal(err)
		}
	}
}
