package inspect

import (
	"math"
	"slices"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/registry"
)

// A Path is where one request goes, hop by hop.
type Path struct {
	Request string `json:"request"`
	Caller  string `json:"caller"`
	// Verdict is that of every outcome, or [served.Unknown] if one is or there are Doubts, or else [Mixed].
	Verdict  served.Verdict `json:"verdict"`
	Outcomes []Outcome      `json:"outcomes"`
	Start    Hop            `json:"start"`
	Doubts   []string       `json:"doubts,omitempty"`  // why the mesh may differ from the one that is evaluated
	Assumed  []string       `json:"assumed,omitempty"` // what the answer takes for granted
}

// Mixed is the verdict of a path whose outcomes differ in theirs.
const Mixed served.Verdict = "mixed"

// Verdicts are those that a path can have.
var Verdicts = []served.Verdict{served.Allowed, served.Denied, served.Answered, served.Fails, Mixed, served.Unknown}

// A Role says what a hop is.
type Role string

// The roles.
const (
	RoleCaller        Role = "caller"
	RoleClientSidecar Role = "caller's sidecar"
	RoleServerSidecar Role = "server's sidecar"
	RoleClientZtunnel Role = "caller's ztunnel"
	RoleServerZtunnel Role = "server's ztunnel"
	RoleGateway       Role = "gateway"
	RoleWaypoint      Role = "waypoint"
	RoleKubeProxy     Role = "kube-proxy"
)

// A Hop is what one proxy does with the request, or several that do the same.
type Hop struct {
	Role     Role     `json:"role"`
	Steps    []Step   `json:"steps,omitempty"`
	Branches []Branch `json:"branches"`
}

// A Step is one line of a hop, with the objects behind it.
type Step struct {
	Stage   served.Stage   `json:"stage"`
	Text    string         `json:"text"`
	Objects []registry.Ref `json:"objects,omitempty"`
	Field   string         `json:"field,omitempty"` // of the only one
}

// A Branch is a share of a hop's requests that all fare alike.
type Branch struct {
	Percent   float64          `json:"percent"` // of the hop's
	Backend   string           `json:"backend,omitempty"`
	Steps     []Step           `json:"steps,omitempty"`
	Endpoints []Target         `json:"endpoints,omitempty"`
	Transport served.Transport `json:"transport,omitempty"`

	Next    *Hop     `json:"next,omitempty"` // one of the two is set
	Outcome *Outcome `json:"outcome,omitempty"`
}

// A Target is an endpoint that a branch leads to.
type Target struct {
	Address  string        `json:"address,omitempty"`
	Workload *registry.Ref `json:"workload,omitempty"`
}

// An Outcome is how a request ends. The fields from Percent on are set only among a [Path]'s Outcomes.
type Outcome struct {
	Verdict served.Verdict `json:"verdict"`
	Status  int            `json:"status,omitempty"` // of a proxy's own answer
	Reason  string         `json:"reason"`
	Objects []registry.Ref `json:"objects,omitempty"`

	Percent   float64          `json:"percent,omitempty"`   // of all requests
	At        Role             `json:"at,omitempty"`        // the last hop
	Backend   string           `json:"backend,omitempty"`   // the last one chosen
	Endpoints []Target         `json:"endpoints,omitempty"` // likewise
	Transport served.Transport `json:"transport,omitempty"` // to those
}

// conclude lists the outcomes of the hops, and sums them up.
func (p *Path) conclude() {
	p.Start.collect(Outcome{Percent: 100}, &p.Outcomes)
	p.Verdict = p.Outcomes[0].Verdict
	for _, o := range p.Outcomes {
		if o.Verdict == served.Unknown {
			p.Verdict = served.Unknown
			return
		}
		if o.Verdict != p.Verdict {
			p.Verdict = Mixed
		}
	}
}

func (h Hop) collect(before Outcome, all *[]Outcome) {
	for _, b := range h.Branches {
		o := before
		o.Percent, o.At = o.Percent*b.Percent/100, h.Role
		if b.Backend != "" || len(b.Endpoints) > 0 {
			o.Backend, o.Endpoints, o.Transport = b.Backend, b.Endpoints, b.Transport
		}
		if b.Next != nil {
			b.Next.collect(o, all)
			continue
		}
		o.Verdict, o.Status, o.Reason, o.Objects = b.Outcome.Verdict, b.Outcome.Status, b.Outcome.Reason, b.Outcome.Objects
		o.Percent = rounded(o.Percent)
		*all = append(*all, o)
	}
}

// rounded drops the error by which three thirds would fall short of the whole.
func rounded(percent float64) float64 { return math.Round(percent*1e9) / 1e9 }

// objects returns those that the hop and the ones after it name, some perhaps twice.
func (h Hop) objects() (refs []registry.Ref) {
	steps := h.Steps
	for _, b := range h.Branches {
		steps = slices.Concat(steps, b.Steps)
		if b.Next != nil {
			refs = append(refs, b.Next.objects()...)
		}
	}
	for _, step := range steps {
		refs = append(refs, step.Objects...)
	}
	return refs
}
