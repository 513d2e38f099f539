package security

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

var serviceEntries = schema.GroupVersionResource{Group: "networking.istio.io", Version: "v1", Resource: "serviceentries"}

// serviceEntry takes further fields of the spec, each as "name: value".
func serviceEntry(name, host string, more ...string) string {
	return fmt.Sprintf(`
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: %s}
spec:
  hosts: [%q]
  resolution: STATIC
  ports: [{number: 80, name: http, protocol: HTTP}]
  %s
`, name, host, strings.Join(more, "\n  "))
}

type storedEntry struct {
	Metadata metav1.ObjectMeta
	Status   struct {
		Addresses  []struct{ Host, Value string }
		Conditions []metav1.Condition
	}
}

// addresses returns the values, joined by spaces.
func (e storedEntry) addresses() string {
	var values []string
	for _, address := range e.Status.Addresses {
		values = append(values, address.Value)
	}
	return strings.Join(values, " ")
}

func (m *mesh) entry(namespace, name string) (e storedEntry) {
	m.t.Helper()
	object, err := m.Dynamic.Resource(serviceEntries).Namespace(namespace).Get(m.t.Context(), name, metav1.GetOptions{})
	harness.Must(m.t, err)
	text, err := object.MarshalJSON()
	harness.Must(m.t, errors.Join(err, json.Unmarshal(text, &e)))
	return e
}

func (m *mesh) awaitEntry(namespace, name string, check func(storedEntry) error) (e storedEntry) {
	m.t.Helper()
	harness.Eventually(m.t, "the status of "+name, func() error {
		e = m.entry(namespace, name)
		return check(e)
	})
	return e
}

func (m *mesh) awaitAddresses(namespace, name string) storedEntry {
	m.t.Helper()
	return m.awaitEntry(namespace, name, func(e storedEntry) error { return differs(len(e.Status.Addresses), 2) })
}

// awaitCondition waits for one about the present generation whose "status reason: message" has a prefix.
func (m *mesh) awaitCondition(namespace, name, prefix string) storedEntry {
	m.t.Helper()
	return m.awaitEntry(namespace, name, func(e storedEntry) error {
		c := meta.FindStatusCondition(e.Status.Conditions, "Accepted")
		if c == nil || c.ObservedGeneration != e.Metadata.Generation || !strings.HasPrefix(fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message), prefix) {
			return fmt.Errorf("got %+v, want %q", c, prefix)
		}
		return nil
	})
}

func (m *mesh) setStatus(namespace, name, status string) {
	m.t.Helper()
	_, err := m.Dynamic.Resource(serviceEntries).Namespace(namespace).
		Patch(m.t.Context(), name, types.MergePatchType, []byte(`{"status": `+status+`}`), metav1.PatchOptions{}, "status")
	harness.Must(m.t, err)
}

func TestServiceEntryStatus(t *testing.T) {
	t.Parallel()
	m := newMesh(t)
	shop, bank, outside := m.addNamespace(), m.addNamespace(), m.Namespace(t)
	m.Apply(t, outside, serviceEntry("db", "db.example.com"))
	r := m.start("a")

	m.run("reusing a host disturbs no address", func(t *testing.T) {
		private := `exportTo: ["."]`
		m.Apply(t, shop, serviceEntry("db", "db.example.com", private))
		first := m.awaitAddresses(shop, "db")
		if host, values := first.Status.Addresses[0].Host, first.addresses(); host != "db.example.com" ||
			!strings.HasPrefix(values, "240.240.") || !strings.Contains(values, " 2001:2::") {
			t.Errorf("%s has %s", host, values)
		}
		m.Apply(t, shop, serviceEntry("also-db", "db.example.com", private))
		m.Apply(t, bank, serviceEntry("db", "db.example.com", private))
		harness.Must(t, differs(m.awaitAddresses(shop, "also-db").addresses(), first.addresses()))
		if m.awaitAddresses(bank, "db").addresses() == first.addresses() {
			t.Error("two namespaces' services share their addresses")
		}
		harness.Must(t, differs(m.entry(shop, "db").Metadata.ResourceVersion, first.Metadata.ResourceVersion))
	})

	m.run("clashes and leaks are repaired", func(t *testing.T) {
		m.Apply(t, shop, serviceEntry("a-older", "older.example.com")+"---"+serviceEntry("b-younger", "younger.example.com"))
		older, younger := m.awaitAddresses(shop, "a-older"), m.awaitAddresses(shop, "b-younger")
		taken := older.Status.Addresses[0].Value
		m.setStatus(shop, "b-younger", `{"addresses": [{"host": "younger.example.com", "value": "`+taken+`"},
			{"host": "gone.example.com", "value": "240.240.0.1"}], "conditions": [{"type": "Theirs", "status": "True"}]}`)
		repaired := m.awaitEntry(shop, "b-younger", func(e storedEntry) error { return differs(e.addresses(), younger.addresses()) })
		harness.Must(t, differs(meta.IsStatusConditionTrue(repaired.Status.Conditions, "Theirs"), true))
		harness.Must(t, differs(m.entry(shop, "a-older").addresses(), older.addresses()))

		m.Apply(t, shop, serviceEntry("b-younger", "younger.example.com", "addresses: ["+taken+"]"))
		m.awaitEntry(shop, "b-younger", func(e storedEntry) error { return differs(e.addresses(), "") })
		m.awaitEntry(shop, "a-older", func(e storedEntry) error { return differs(e.Status.Addresses[0].Value == taken, false) })
	})

	m.run("the condition follows the hostname's owner", func(t *testing.T) {
		const service = `{apiVersion: v1, kind: Service, metadata: {name: cart}, spec: {ports: [{port: 80}]}}`
		host := "cart." + shop + ".svc.cluster.local"
		m.Apply(t, bank, serviceEntry("cart", host))
		m.awaitCondition(bank, "cart", "True Accepted")
		m.Apply(t, shop, service)
		m.awaitCondition(bank, "cart", "False Shadowed: "+host+" is shadowed by Service "+shop+"/cart")
		m.Delete(t, shop, service)
		before := m.awaitCondition(bank, "cart", "True Accepted")

		m.Apply(t, bank, serviceEntry("cart", host, "endpoints: [{address: not-an-ip}]"))
		after := m.awaitCondition(bank, "cart", `False Invalid: spec.endpoints[0].address: "not-an-ip"`)
		harness.Must(t, differs(after.addresses(), before.addresses()))
	})

	m.run("an entry is left alone until its namespace is selected", func(t *testing.T) {
		harness.Must(t, differs(len(m.entry(outside, "db").Status.Conditions), 0))
		m.label(outside, m.home)
		m.awaitAddresses(outside, "db")
	})

	m.run("the next leader changes no address", func(t *testing.T) {
		// Not where a new allocation would put them.
		const stored = `{"addresses": [{"host": "db.example.com", "value": "240.240.0.7"}, {"host": "db.example.com", "value": "2001:2::7"}], "conditions": null}`
		harness.Must(t, r.Stop(t))
		m.setStatus(bank, "db", stored)
		m.start("b")
		harness.Must(t, differs(m.awaitCondition(bank, "db", "True").addresses(), "240.240.0.7 2001:2::7"))
	})
}
