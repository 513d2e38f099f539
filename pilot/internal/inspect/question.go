package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// A Question asks where a name leads for a client or, with more than a name and a namespace, where one request goes.
type Question struct {
	Name string // a hostname, "host:port" or a URL
	// From is the client: a namespace ("default" if empty), or "KIND/NAME[.NAMESPACE]" for a workload or a gateway.
	From   string
	Client proxy.Kind // one of [Clients]; if empty, the kind that the namespace's pods have

	Method   string
	Headers  []string // each "name: value"
	Claims   string   // of the request's token, as a JSON object
	SourceIP string   // of a client outside the mesh
}

// Clients are the kinds of proxy that a [Question] can be about.
var Clients = []proxy.Kind{proxy.Sidecar, proxy.Proxyless, proxy.Ztunnel}

// The kinds that may stand before a slash, as kubectl spells them.
var (
	PodKinds      = []string{"pod", "pods", "po"}
	WorkloadKinds = []string{
		"deploy", "deployment", "deployments", "sts", "statefulset", "statefulsets", "ds", "daemonset", "daemonsets",
		"job", "jobs", "cj", "cronjob", "cronjobs",
	}
	gatewayKinds = []string{"gateway", "gateways", "gw", "gtw"}
)

// ErrBadQuestion is within the error for a question that has no answer.
var ErrBadQuestion = errors.New("cannot explain that")

func badQuestion(format, text string) error {
	const longest = 80
	return fmt.Errorf("%w: %s", ErrBadQuestion, fmt.Sprintf(format, brief.Text(text, longest)))
}

// Normalized forgives the spaces and capitals of what a person typed, and refuses any other mistake.
// It also replaces a token by its claims, so that the token itself is sent nowhere.
func (q Question) Normalized() (Question, error) {
	q.Name, q.From = strings.TrimSpace(q.Name), cmp.Or(strings.ToLower(strings.TrimSpace(q.From)), "default")
	switch from := q.source(); {
	case hostnameIn(q.Name) == "":
		return q, fmt.Errorf("%w: name a host", ErrBadQuestion)
	case from.kind == "" && len(validation.IsDNS1123Label(q.From)) > 0:
		return q, badQuestion("%q is not the name of a namespace", q.From)
	case from.kind != "" && (from.name == "" || !slices.Contains(slices.Concat(PodKinds, WorkloadKinds, gatewayKinds), from.kind)):
		return q, badQuestion("%q names no caller: write deploy/NAME, pod/NAME or gateway/NAME, with .NAMESPACE after it if need be", q.From)
	case q.Client != "" && !slices.Contains(Clients, q.Client):
		return q, badQuestion("%q is no kind of client: use one of "+fmt.Sprint(Clients), string(q.Client))
	case q.Client != "" && from.kind != "":
		return q, badQuestion("%s has its own proxy, so a kind of client goes only with a namespace", q.From)
	case q.SourceIP != "" && !from.isGateway():
		return q, badQuestion("a source address goes only with a gateway, not with %s", q.From)
	case !q.IsRequest():
		return q, nil
	}
	q, err := q.withoutToken()
	if err == nil {
		_, err = q.request()
	}
	return q, err
}

// IsRequest reports whether the question is about one request.
func (q Question) IsRequest() bool {
	_, _, noPort := net.SplitHostPort(q.Name)
	return noPort == nil || strings.Contains(q.Name, "/") || q.source().kind != "" || q.Method+q.Claims+q.SourceIP != "" || len(q.Headers) > 0
}

// A source is a [Question]'s From. Without a kind it is any pod of a namespace.
type source struct{ kind, name string }

func (q Question) source() source {
	kind, name, qualified := strings.Cut(q.From, "/")
	switch {
	case qualified:
		kind, _, _ = strings.Cut(kind, ".") // its API group
		return source{cmp.Or(kind, "/"), name}
	case strings.Contains(q.From, "."):
		return source{PodKinds[0], q.From}
	}
	return source{name: q.From}
}

func (s source) isGateway() bool { return slices.Contains(gatewayKinds, s.kind) }

// names reports whether the source is written as a name, with or without its namespace.
func (s source) names(name, namespace string) bool {
	return name != "" && (s.name == name || s.name == name+"."+namespace)
}

// hostnameIn returns the hostname of a URL, a host and port, or a name in any case and perhaps with a final dot.
func hostnameIn(text string) string {
	text = strings.ToLower(strings.TrimSpace(text))
	if _, rest, isURL := strings.Cut(text, "://"); isURL {
		text, _, _ = strings.Cut(strings.TrimLeft(rest, "/"), "/")
	}
	if host, _, err := net.SplitHostPort(text); err == nil {
		text = host
	}
	return strings.TrimSuffix(text, ".")
}
