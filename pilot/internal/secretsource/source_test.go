package secretsource

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/kubernetes"

	"github.com/fairway-mesh/fairway/internal/credential"
	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/testpki"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/sourcetest"
)

// The rights name each object, so a request for any other would be refused.
const rights = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fairway}
rules:
- {apiGroups: [""], resources: [secrets, configmaps], resourceNames: [cert, roots, cacerts], verbs: [list, watch]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fairway}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fairway}
subjects: [{kind: ServiceAccount, name: fairway, namespace: shop}]`

const entitlement = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gateway}
rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gateway}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gateway}
subjects: [{kind: ServiceAccount, name: gateway, namespace: shop}]`

func secret(name string, pair testpki.Pair) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {tls.crt: %q, tls.key: %q}}", name, pair.Cert, pair.Key)
}

func inShop(kind, name string) credential.Name {
	return credential.Name{Kind: kind, Namespace: "shop", Name: name}
}

func TestOnARealAPIServer(t *testing.T) {
	api := harness.StartAPIServer(t, harness.APIServerOptions{WithoutIstioCRDs: true})
	relay, config := harness.StartRelay(t, api.Address), *api.Config
	config.Host, config.BearerToken = "https://"+relay.Address, api.Token(t, "shop", "fairway")
	api.Apply(t, "", rights)
	client := kubernetes.NewForConfigOrDie(&config)

	cert, roots, signing, withheld := inShop("Secret", "cert"), inShop("ConfigMap", "roots"), inShop("Secret", "cacerts"), inShop("Secret", "other")
	anywhere, account := credential.Name{Kind: "Secret", Name: "cert"}, gatewaystate.ServiceAccount{Namespace: "shop", Name: "gateway"}
	var demand atomic.Pointer[gatewaystate.Demand]
	demand.Store(&gatewaystate.Demand{Credentials: []credential.Name{cert, roots, signing, withheld, anywhere}, Accounts: []gatewaystate.ServiceAccount{account}})
	source := New(Config{
		Core: client.CoreV1(), Reviews: client.AuthorizationV1().SubjectAccessReviews(), Signing: []credential.Name{signing},
		Demand: func() gatewaystate.Demand { return *demand.Load() },
	})
	recorder := sourcetest.Start(t, source)
	await := func(what string, name credential.Name, holds func(*credential.Value) bool) {
		t.Helper()
		recorder.Await(t, what, func(s sourcetest.State) error {
			if value, _ := s.Records[refOfObject(name)].Value.(*credential.Value); value == nil || !holds(value) {
				return fmt.Errorf("%s is %+v", name, value)
			}
			return nil
		})
	}
	awaitValue := func(what string, ref registry.Ref, want registry.Value) {
		t.Helper()
		recorder.Await(t, what, func(s sourcetest.State) error {
			if got := s.Records[ref].Value; !want.Equal(got) {
				return fmt.Errorf("%s is %+v", ref, got)
			}
			return nil
		})
	}
	awaitHealth := func(healthy bool) sourcetest.State {
		t.Helper()
		return recorder.Await(t, "the source's health", func(s sourcetest.State) error {
			if (s.Health == nil) != healthy {
				return fmt.Errorf("want healthy: %t", healthy)
			}
			return nil
		})
	}

	awaitValue("a Secret that does not exist", refOfObject(cert), missing)
	awaitValue("a Secret that it may not read", refOfObject(withheld), forbidden)
	awaitValue("a refusal", refOfAccount(account), &gatewaystate.Review{})
	authority := testpki.NewAuthority(t)
	first, second := authority.Issue("shop.example"), authority.Issue("shop.example")
	api.Apply(t, "shop", strings.Join([]string{
		secret("cert", first), secret("cacerts", authority.Pair), entitlement,
		fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: roots}, data: {ca.crt: %q}}", authority.Cert),
	}, "\n---\n"))
	await("the key", cert, func(v *credential.Value) bool { return v.Key.PEM() == first.Key })
	await("the roots", roots, func(v *credential.Value) bool { return v.Roots == authority.Cert })
	await("the CA's key to be withheld", signing, func(v *credential.Value) bool { return !v.Absent && v.Key.PEM() == "" })
	awaitValue("a name without a namespace", refOfObject(anywhere), missing)
	awaitValue("the entitlement", refOfAccount(account), &gatewaystate.Review{Allowed: true})

	once, err := ReadOnce(t.Context(), api.Client.CoreV1(), []credential.Name{cert, withheld})
	if err != nil || once[0].Value.(*credential.Value).Key.PEM() != first.Key || !missing.Equal(once[1].Value) {
		t.Errorf("read once: %v, %v", once, err)
	}

	relay.Cut()
	if kept := awaitHealth(false).Records[refOfObject(cert)].Value.(*credential.Value); kept.Key.PEM() != first.Key {
		t.Errorf("during an outage the Secret is %+v", kept)
	}
	api.Apply(t, "shop", secret("cert", second))
	relay.Restore()
	await("the new key", cert, func(v *credential.Value) bool { return v.Key.PEM() == second.Key })
	awaitHealth(true)
	api.Delete(t, "shop", secret("cert", second))
	awaitValue("the deletion", refOfObject(cert), missing)

	demand.Store(&gatewaystate.Demand{})
	source.Wake()
	recorder.Await(t, "what is not read to be dropped", func(s sourcetest.State) error {
		if len(s.Records) > 0 {
			return fmt.Errorf("%d are held", len(s.Records))
		}
		return nil
	})
}
