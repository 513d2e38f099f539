package merge_test

import (
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/merge"
)

func database(source, namespace string, class registry.Class, exportTo ...string) registry.Record {
	return registry.Record{
		Ref: registry.Ref{Source: source, Kind: "Database", Namespace: namespace, Name: "db"},
		Value: &registry.Service{
			Class: class, Hostnames: []string{"db.example.com"}, ExportTo: exportTo,
			Addresses: []netip.Prefix{netip.MustParsePrefix("198.51.100.1/32")},
			Ports:     []registry.Port{{Name: "tcp", Number: 5432, Target: 6432, Protocol: registry.ProtocolTCP}},
			Endpoints: []registry.Endpoint{{Address: "192.0.2.1", Health: registry.Draining}},
		},
	}
}

func TestTheOwnerDependsOnTheClientAndTheOptions(t *testing.T) {
	private := database("files", "a", registry.ClassEntry)
	first, second := database("z", "infra", registry.ClassOther, "*"), database("y", "infra", registry.ClassOther, "*")
	mesh := merge.New(merge.Options{SourceOrder: []string{"z", "y"}, DefaultExportTo: registry.ExportTo{"."}})
	mesh.Put(second, private, first)

	for namespace, owner := range map[string]registry.Ref{"a": private.Ref, "b": first.Ref} {
		want := merge.Service{Hostname: "db.example.com", Owner: owner, Members: []registry.Ref{owner}, Ports: []merge.Port{{
			Name: "tcp", Number: 5432, Protocol: registry.ProtocolTCP, Addresses: []netip.Prefix{netip.MustParsePrefix("198.51.100.1/32")},
			Endpoints: []merge.Endpoint{{Address: "192.0.2.1", Port: 6432, Health: registry.Draining}},
		}}}
		got, _ := mesh.Resolve("DB.example.com.", merge.Client{Namespace: namespace})
		if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Prefix{})); diff != "" {
			t.Errorf("from %s (-want +got):\n%s", namespace, diff)
		}
	}
	if diff := cmp.Diff([]merge.Conflict{
		{Hostname: "db.example.com", Winner: first.Ref, Loser: second.Ref, Rule: "registry-order"},
		{Hostname: "db.example.com", Winner: private.Ref, Loser: first.Ref, Rule: "registry-order", Partial: true},
	}, mesh.Conflicts(), cmpopts.IgnoreFields(merge.Conflict{}, "Reason", "Remedy")); diff != "" {
		t.Errorf("conflicts (-want +got):\n%s", diff)
	}
	if s, found := mesh.Resolve("other.example.com", merge.Client{Namespace: "a"}); found {
		t.Errorf("a name that nobody claims is %+v", s)
	}
}

func TestASourceThatIsNotListedComesLast(t *testing.T) {
	listed, unlisted := database("consul", "infra", registry.ClassOther), database("archive", "infra", registry.ClassOther)
	mesh := merge.New(merge.Options{SourceOrder: []string{"consul"}})
	mesh.Put(unlisted, listed)
	if got, _ := mesh.Resolve("db.example.com", merge.Client{Namespace: "a"}); got.Owner != listed.Ref {
		t.Errorf("the owner is %v, want %v", got.Owner, listed.Ref)
	}
}
