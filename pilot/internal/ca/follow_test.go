package ca

import (
	"crypto/x509"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
)

func TestReplicaThatLosesARaceTakesTheWinnersRoot(t *testing.T) {
	for _, contested := range []string{SelfSignedSecret, StateSecret} {
		inWorld(t, func(w world) {
			var won *state
			client := w.cluster.Connect()
			client.Refuse(func(request clienttesting.Action) error { // the rival gets in just ahead
				if create, ok := request.(clienttesting.CreateAction); ok && create.GetObject().(*corev1.Secret).Name == contested {
					rival := store{secrets: w.cluster.Connect().Secrets(home), namespace: home}
					won = rival.sync(w.Context(), "cluster.local").state
				}
				return nil
			})
			loser := w.launch(client)
			<-loser.Ready()
			w.want(loser, won.signer, won.signer.root())
		})
	}
}

func TestOutageDelaysTheStartAndThenTakesNothingAway(t *testing.T) {
	inWorld(t, func(w world) {
		root, client := newCA("root", nil, year), w.cluster.Connect()
		w.put(SelfSignedSecret, cacerts(root))
		refuseReads := func(request clienttesting.Action) error {
			if request.GetVerb() == "get" {
				return errNotReady
			}
			return nil
		}
		client.Refuse(refuseReads)
		r := w.launch(client)
		w.pass(time.Minute)
		if r.signer() != nil || client.Count("secrets", "create") > 0 {
			w.Fatal("an error was taken for an absent Secret")
		}
		client.Refuse(nil)
		<-r.Ready()

		client.Refuse(refuseReads)
		w.pass(2 * resyncHealthy)
		w.want(r, root, root.root())
		if harness.Gather(r.metrics, "fairway_ca_degraded") != 1 {
			w.Error("it is not shown as degraded")
		}
	})
}

func TestUnreadableSecretIsAnErrorAndIsNeverWritten(t *testing.T) {
	for _, name := range []string{PluggedInSecret, SelfSignedSecret, StateSecret} {
		inWorld(t, func(w world) {
			w.put(name, map[string][]byte{"ca-cert.pem": []byte("not PEM")})
			r := w.start()
			if err := <-r.ended; err == nil || !strings.Contains(err.Error(), "Secret system/"+name+": key ") {
				w.Errorf("%s: got %v", name, err)
			}
			if writes := r.client.Count("secrets", "create", "update", "delete", "patch"); writes > 0 {
				w.Errorf("%s: %d writes", name, writes)
			}
		})
	}
}

func TestPluggedInCAOutlivesDamageToItsSecret(t *testing.T) {
	inWorld(t, func(w world) {
		ca := newCA("intermediate", newCA("root", nil, year), year)
		w.put(PluggedInSecret, cacerts(ca))
		r := w.start()
		for _, damage := range []func(){
			func() { w.put(PluggedInSecret, nil) },
			func() { w.remove(PluggedInSecret) },
		} {
			damage()
			for _, r := range []*replica{r, w.start()} {
				w.want(r, ca, ca.root())
				if r.Health() == nil {
					w.Error("the damage is not reported")
				}
			}
		}
		w.put(PluggedInSecret, cacerts(ca))
		if r.Health() != nil || w.secret(SelfSignedSecret) != nil {
			w.Errorf("health %v; self-signed root: %v", r.Health(), w.secret(SelfSignedSecret) != nil)
		}
	})
}

func TestDeletingThePluggedInCADoesNotReviveARetiredRoot(t *testing.T) {
	inWorld(t, func(w world) {
		r, ca := w.start(), newCA("root", nil, year) // the start leaves a self-signed root behind
		w.put(PluggedInSecret, cacerts(ca))
		w.pass(2 * overlap)
		w.remove(PluggedInSecret)
		w.want(r, ca, ca.root())
		w.pass(2 * overlap)
		w.want(r, ca, ca.root())
		if r.Health() == nil {
			w.Error("the loss is not reported")
		}
	})
}

func TestNewRootIsTrustedBeforeItSigns(t *testing.T) {
	inWorld(t, func(w world) {
		r := w.start()
		before, after := r.signer(), newCA("intermediate", newCA("root", nil, year), year)
		_, changed := r.Roots()
		serving := r.ServingCertificate("fairway.system.svc")
		w.put(PluggedInSecret, cacerts(after))
		<-changed

		step := func(signer *signer, roots ...*x509.Certificate) {
			w.Helper()
			w.want(r, signer, roots...)
			w.want(w.start(), signer, roots...) // a replica that starts in mid-rotation agrees
			leaf := must(x509.ParseCertificate(must(serving.Get(nil)).Certificate[0]))
			if err := leaf.CheckSignatureFrom(signer.chain[0]); err != nil {
				w.Errorf("the serving certificate: %v", err)
			}
			if rotating := harness.Gather(r.metrics, "fairway_ca_rotating"); rotating != float64(len(roots)-1) {
				w.Errorf("fairway_ca_rotating is %v with %d roots", rotating, len(roots))
			}
		}
		w.pass(overlap - time.Second)
		step(before, before.root(), after.root())
		w.pass(time.Second)
		step(after, before.root(), after.root())
		w.pass(overlap - time.Second)
		step(after, before.root(), after.root())
		w.pass(time.Second)
		step(after, after.root())
		if got := harness.Gather(r.metrics, "fairway_ca_root_expiry_timestamp_seconds"); got != float64(after.root().NotAfter.Unix()) {
			w.Errorf("the roots' expiry is %v", got)
		}
	})
}

func TestRotationCanBeCalledOff(t *testing.T) {
	inWorld(t, func(w world) {
		before := newCA("before", nil, year)
		w.put(PluggedInSecret, cacerts(before))
		r := w.start()
		w.put(PluggedInSecret, cacerts(newCA("mistake", nil, year)))
		w.put(PluggedInSecret, cacerts(before))
		w.want(r, before, before.root())
	})
}

func TestRotationHurriesWhenTheOldSignerIsAboutToExpire(t *testing.T) {
	inWorld(t, func(w world) {
		before, after := newCA("before", nil, overlap), newCA("after", nil, year)
		w.put(PluggedInSecret, cacerts(before))
		r := w.start()
		w.put(PluggedInSecret, cacerts(after))
		w.pass(overlap / 2)
		w.want(r, after, before.root(), after.root())
	})
}

func TestNewIntermediateUnderTheSameRootSignsAtOnce(t *testing.T) {
	inWorld(t, func(w world) {
		root := newCA("root", nil, year)
		w.put(PluggedInSecret, cacerts(newCA("first", root, year)))
		r, second := w.start(), newCA("second", root, year)
		w.put(PluggedInSecret, cacerts(second))
		w.want(r, second, root.root())
	})
}

func TestRootsAreASet(t *testing.T) {
	inWorld(t, func(w world) {
		a, b, c := newCA("a", nil, year), newCA("b", nil, year).root(), newCA("c", nil, year).root()
		w.put(PluggedInSecret, cacerts(a, b, c))
		r := w.start()
		_, changed := r.Roots()
		state := w.secret(StateSecret)

		w.put(PluggedInSecret, cacerts(a, c, b, c))
		r.SetMesh(Mesh{TrustDomain: "cluster.local", ExtraRoots: []*x509.Certificate{b}})
		select {
		case <-changed:
			w.Error("the same roots in another order count as a change")
		default:
		}
		if !reflect.DeepEqual(state, w.secret(StateSecret)) {
			w.Error("the state was written again")
		}

		w.put(PluggedInSecret, cacerts(a))
		w.want(r, a, a.root(), b)
	})
}

func TestSecretsOfTheLastReleaseAreUsedAsTheyAre(t *testing.T) {
	stored := map[string]*corev1.Secret{SelfSignedSecret: {}, StateSecret: {}}
	for name, secret := range stored {
		harness.Must(t, json.Unmarshal(harness.Stored(t, name+".json"), secret))
	}
	var published corev1.ConfigMap
	harness.Must(t, json.Unmarshal(harness.Stored(t, "root-configmap.json"), &published))
	inWorld(t, func(w world) {
		w.pass(time.Until(published.CreationTimestamp.Add(year)))
		for _, secret := range stored {
			secret.Namespace = home
			must(w.cluster.Connect().Secrets(home).Create(w.Context(), secret, metav1.CreateOptions{}))
		}
		r := w.start()
		roots, _ := r.Roots()
		if r.Health() != nil || roots.PEM() != published.Data["root-cert.pem"] || encodeCertificates(r.signer().root()) != roots.PEM() {
			t.Errorf("it does not sign with the root that was published, and no other: %v\n%s", r.Health(), roots.PEM())
		}
		if writes := r.client.Count("secrets", "create", "update"); writes > 0 {
			t.Errorf("%d writes", writes)
		}
	})
}
