package traffic

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fairway-mesh/fairway/internal/testing/harness"
	"github.com/fairway-mesh/fairway/internal/testing/harness/echo"
)

func TestAuthorization(t *testing.T) {
	v := openVault(t)
	t.Run("connections", v.testConnections)
	t.Run("requests", v.testRequests)
	t.Run("tokens", v.testTokens)
}

const (
	ofVault = "selector: {matchLabels: {app: vault}}, "
	// Who gets in, on the main port and, with a "+", on the next.
	everyone = "web web+ admin admin+ stranger stranger+"
	onlyWeb  = "web web+"
	notWeb   = "admin admin+ stranger stranger+"
	nobody   = ""
)

func allow(rules string) object { return policy("{" + ofVault + "rules: [" + rules + "]}") }
func deny(rules string) object {
	return policy("{" + ofVault + "action: DENY, rules: [" + rules + "]}")
}
func from(source string) string { return "{from: [{source: {" + source + "}}]}" }
func asking(what string) string { return "{to: [{operation: {" + what + "}}]}" }

// manyPrincipals are more than one of Envoy's CEL expressions can hold.
func manyPrincipals() string {
	var list strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&list, "cluster.local/ns/elsewhere/sa/account-%d, ", i)
	}
	return list.String()
}

// enforce replaces the vault's policies. The same three of each namespace always exist, because
// Fairway waits a moment before it believes that a file has lost an object.
func (v *vault) enforce(t *testing.T, policies ...object) {
	t.Helper()
	var objects []object
	for _, namespace := range []string{"", rootNamespace, "ops"} {
		own := slices.DeleteFunc(slices.Clone(policies), func(p object) bool { return p.namespace != namespace })
		for i := range 3 {
			own = append(own, policy("{action: DENY, rules: ["+asking(`ports: ["1"]`)+"]}").in(namespace))
			objects = append(objects, own[i].named(fmt.Sprint("$NS-", i)))
		}
	}
	v.writeFile(t, "policies", v.namespace, objects...)
}

func (v *vault) awaitAdmitted(t *testing.T, e enforcer, want string) {
	t.Helper()
	callers := []caller{v.web, v.admin, v.stranger}
	wanted := strings.Fields(want)
	if e.refusesStranger {
		callers, wanted = callers[:2], slices.DeleteFunc(wanted, func(name string) bool { return strings.HasPrefix(name, "stranger") })
	}
	harness.Eventually(t, fmt.Sprint(e.name, " to admit ", wanted), func() error {
		var got []string
		for _, c := range callers {
			for offset, mark := range []string{"", "+"} {
				admitted, err := e.admits(t.Context(), c, e.port+offset, echo.Request{Path: echo.GRPCMethod})
				if err != nil {
					return fmt.Errorf("%s: %w", c.name+mark, err)
				}
				if admitted {
					got = append(got, c.name+mark)
				}
			}
		}
		if !slices.Equal(got, wanted) {
			return fmt.Errorf("it admits %v", got)
		}
		return nil
	})
}

// reopen keeps a case from passing by the policies of the one before.
func (v *vault) reopen(t *testing.T, enforcers ...enforcer) {
	t.Helper()
	v.enforce(t)
	for _, e := range enforcers {
		v.awaitAdmitted(t, e, everyone)
	}
}

func (v *vault) testConnections(t *testing.T) {
	enforcers := []enforcer{v.envoy, v.envoyTCP, v.envoyGreeting, v.grpc, v.ztunnel}
	check := func(name, withHTTP, without string, policies ...object) {
		t.Run(name, func(t *testing.T) {
			v.reopen(t, enforcers...)
			v.enforce(t, policies...)
			for _, e := range enforcers {
				v.awaitAdmitted(t, e, map[bool]string{true: withHTTP, false: without}[e.seesHTTP])
			}
		})
	}
	alike := func(name, admitted string, policies ...object) { check(name, admitted, admitted, policies...) }
	web, mainPorts := from("serviceAccounts: [web]"), `["8080", "7000", "7100", "9090"]`

	alike("principal", onlyWeb, allow(from("principals: [cluster.local/ns/$NS/sa/web, cluster.local/ns/ops/sa/adm]")))
	alike("principal by either end", "web web+ admin admin+", allow(from(`principals: ["*/sa/web", "cluster.local/ns/ops/*"]`)))
	alike("any principal but", onlyWeb, allow(from(`principals: ["*"], notPrincipals: ["*/admin"]`)))
	alike("namespace", "admin admin+", allow(from("namespaces: [ops]")))
	alike("not a namespace", "admin admin+", deny(from(`notNamespaces: ["op*"]`)))
	alike("namespace by either end", "admin admin+", allow(from(`namespaces: ["*ops", "sa*", "*s-", "*/ns", "%x)%'*"]`)))
	alike("very many principals", onlyWeb, allow(from("principals: ["+manyPrincipals()+"cluster.local/ns/$NS/sa/web]")))
	alike("service account", notWeb, deny(from("serviceAccounts: [web, admin, ops/web]")))
	alike("address", notWeb, allow(from("ipBlocks: [10.200.0.0/16], notIpBlocks: ["+v.web.ip.String()+"]")))
	alike("port", "web+ admin+ stranger+", deny(asking("ports: "+mainPorts)))
	alike("all parts of a rule, and any rule", "web admin+", allow(`
		{from: [{source: {namespaces: [$NS]}}], to: [{operation: {ports: `+mainPorts+`}}]},
		{when: [{key: source.namespace, values: [ops]}, {key: destination.port, notValues: `+mainPorts+`}, {key: destination.ip, values: [10.0.0.0/8]}]}`))
	alike("no rule", nobody, policy("{}"))
	alike("two policies that allow", "web web+ admin admin+", allow(web), allow(from("namespaces: [ops]")))
	alike("deny before allow", notWeb, allow("{}"), deny(web))

	alike("whole mesh", onlyWeb, policy("{rules: ["+from("namespaces: [$NS]")+"]}").in(rootNamespace))
	alike("selected across the mesh", "web web+ stranger stranger+", deny(from("namespaces: [ops]")).in(rootNamespace))
	alike("policies of others", notWeb, policy("{action: DENY, rules: ["+web+"]}"), policy("{}").in("ops"), policy("{selector: {matchLabels: {app: other}}}"))
	dryRun := deny("{}")
	dryRun.annotations = `istio.io/dry-run: "true"`
	alike("dry run", onlyWeb, dryRun, allow(web))

	check("allow by path", onlyWeb, nobody, allow(`{from: [{source: {serviceAccounts: [web]}}], to: [{operation: {paths: ["/fairway*"]}}]}`))
	check("deny by path", notWeb, "stranger stranger+", deny(web+`, {from: [{source: {namespaces: [ops]}}], to: [{operation: {paths: [/other]}}]}`))

	alike("custom", notWeb, policy("{"+ofVault+"action: CUSTOM, provider: {name: judge}, rules: ["+web+"]}"))
	alike("audit", onlyWeb, allow(web), policy("{"+ofVault+"action: AUDIT, rules: [{}]}"))
	alike("allow by token", onlyWeb, allow(web+", "+from(`requestPrincipals: ["*"]`)))
	alike("deny by token", nobody, deny(from(`notRequestPrincipals: ["*"]`)))
	alike("invalid value", nobody, deny(from("ipBlocks: [10.0.0.0/99]")))
	alike("attached to its Service", nobody, policy("{targetRefs: [{kind: Service, name: vault}], rules: [{}]}"))
	alike("attached elsewhere", onlyWeb, allow(web), policy("{targetRefs: [{kind: Service, name: other}, {kind: Gateway, group: gateway.networking.k8s.io, name: edge}]}"))
	t.Run("server name", func(t *testing.T) {
		v.reopen(t, enforcers...)
		v.enforce(t, allow("{when: [{key: connection.sni, values: [web.example]}]}"))
		v.awaitAdmitted(t, v.envoy, onlyWeb)
		v.awaitAdmitted(t, v.envoyTCP, onlyWeb)
		v.awaitAdmitted(t, v.grpc, nobody)
		v.awaitAdmitted(t, v.ztunnel, nobody)
	})
	v.reopen(t, enforcers...)
}

func (v *vault) testRequests(t *testing.T) {
	type requests = []echo.Request
	paths := func(all ...string) (list requests) {
		for _, path := range all {
			list = append(list, echo.Request{Path: path})
		}
		return list
	}
	both := []enforcer{v.envoy, v.grpc}
	for name, c := range map[string]struct {
		enforcers         []enforcer
		policy            object
		admitted, refused requests
	}{
		"host": {
			both, allow(asking(`hosts: [Vault.example, "*.vault.example"]`)),
			requests{{Host: "vault.EXAMPLE"}, {Host: "a.vault.example"}}, requests{{Host: "other.example"}},
		},
		"header": {
			both, allow(`{when: [{key: "request.headers[X-Role]", values: ["ops-*"], notValues: [ops-guest]}, {key: "request.headers[x-key]", values: ["*"]}]}`),
			requests{{Header: header("x-role", "ops-lead", "x-key", "k")}},
			requests{{}, {Header: header("x-role", "ops-lead")}, {Header: header("x-role", "ops-guest", "x-key", "k")}},
		},
		"method": {both[:1], allow(asking("methods: [GET, PUT]")), requests{{}, {Method: http.MethodPut}}, requests{{Method: http.MethodPost}}},
		"path, once it is normalised": {
			both[:1], deny(asking(`paths: [/admin, "/private/*", "*.key"]`)),
			paths("/", "/admin2", "/admin/../open", "/a?b=.key"),
			paths("/admin", "/admin?a", "/open/../admin", "/./admin", "/%61dmin", "/open/%2e%2e/admin", "/private/a", "/a.key"),
		},
		"path template": {
			both[:1], allow(asking(`paths: ["/users/{*}/a.b", "/files/{**}"]`)),
			paths("/users/7/a.b", "/files/", "/files/a/b"), paths("/users/7/8/a.b", "/users/7/aXb", "/files"),
		},
		"trust domain": {both, deny(from("trustDomains: [cluster.local]")), nil, requests{{}}},
		"forwarded address": {
			both[:1], allow(from("remoteIpBlocks: [192.0.2.0/24]")),
			requests{{Header: header("x-forwarded-for", "192.0.2.1")}}, requests{{}, {Header: header("x-forwarded-for", "192.0.2.1, 198.51.100.1")}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			v.reopen(t, c.enforcers...)
			v.enforce(t, c.policy)
			for _, e := range c.enforcers {
				v.awaitVerdicts(t, e, c.refused[:1], false)
				v.awaitVerdicts(t, e, c.admitted, true)
				v.awaitVerdicts(t, e, c.refused, false)
			}
		})
	}
	v.reopen(t, both...)
}

func (v *vault) awaitVerdicts(t *testing.T, e enforcer, requests []echo.Request, want bool) {
	t.Helper()
	for _, r := range requests {
		harness.Eventually(t, fmt.Sprintf("%s's verdict on %+v to be %t", e.name, r, want), func() error {
			admitted, err := e.admits(t.Context(), v.web, e.port, r)
			if err == nil && admitted != want {
				return fmt.Errorf("it is %t", admitted)
			}
			return err
		})
	}
}
