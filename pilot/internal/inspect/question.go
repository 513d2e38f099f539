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

// A Question asks where a name leads for one kind of client.
type Question struct {
	Name   string
	From   string     // the client's namespace; "default" if empty
	Client proxy.Kind // one of [Clients]; if empty, the kind that the namespace's pods have
}

// Clients are the kinds of proxy that a [Question] can be about.
var Clients = []proxy.Kind{proxy.Sidecar, proxy.Proxyless, proxy.Ztunnel}

// ErrBadQuestion is within the error for a question that has no answer in any mesh.
var ErrBadQuestion = errors.New("cannot explain that")

// Normalized forgives the spaces and capitals of what a person typed, and refuses any other mistake.
func (q Question) Normalized() (Question, error) {
	const longest = 80
	q.Name, q.From = strings.TrimSpace(q.Name), cmp.Or(strings.ToLower(strings.TrimSpace(q.From)), "default")
	switch {
	case hostnameIn(q.Name) == "":
		return q, fmt.Errorf("%w: name a host", ErrBadQuestion)
	case len(validation.IsDNS1123Label(q.From)) > 0:
		return q, fmt.Errorf("%w: %q is not the name of a namespace", ErrBadQuestion, brief.Text(q.From, longest))
	case q.Client != "" && !slices.Contains(Clients, q.Client):
		return q, fmt.Errorf("%w: %q is no kind of client: use one of %v", ErrBadQuestion, brief.Text(string(q.Client), longest), Clients)
	}
	return q, nil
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
