package migration

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/difference"
)

// A Plan is how to move one istiod's part of a cluster to Fairway.
type Plan struct {
	From   difference.Istiod `json:"from"`
	Values Values            `json:"values"`
	// Remaining are the differences that neither the values nor the steps remove.
	Remaining []difference.Difference `json:"remaining"`
	Steps     []Step                  `json:"steps"`
	Gaps      []difference.Gap        `json:"gaps"`
}

// A Step is something to do, and the shell commands for it.
type Step struct {
	Title    string   `json:"title"`
	Note     string   `json:"note,omitempty"`
	Commands []string `json:"commands,omitempty"`
}

// A Request says which move to plan.
type Request struct {
	From     string // istiod's revision or tag, as NAME or NAMESPACE/NAME; it may be empty if there is one istiod
	Revision string // Fairway's; if empty, that of the only one installed, or else "fairway"
	// Kubeconfig and Context go into every command, so that none acts on another cluster.
	Kubeconfig, Context string
}

// A ChoiceError means that the request has to be put otherwise.
type ChoiceError struct{ error }

// Plan plans a move. It fails rather than give values that lack istiod's mesh config.
func (c *Cluster) Plan(request Request) (Plan, error) {
	from, err := c.chooseIstiod(request.From)
	if err != nil {
		return Plan{}, err
	}
	if from.mesh == nil {
		return Plan{}, c.withGaps(fmt.Errorf("without the mesh config of %s, any values would open the mesh", from))
	}
	to, err := c.chooseFairway(from, request.Revision)
	if err != nil {
		return Plan{}, err
	}
	remaining := slices.DeleteFunc(c.differences([]*istiod{from}, nil), func(d difference.Difference) bool { return d.Carried || d.ID == "double-injection" })
	return Plan{
		From: from.Istiod, Values: c.values(from, to.revision), Remaining: append([]difference.Difference{}, remaining...),
		Steps: (&stepWriter{Cluster: c, request: request, from: from, to: to}).steps(), Gaps: append([]difference.Gap{}, c.Gaps...),
	}, nil
}

func (c *Cluster) withGaps(err error) error {
	errs := []error{err}
	for _, gap := range c.Gaps {
		errs = append(errs, errors.New("could not look at: "+gap.What+": "+gap.Reason))
	}
	return errors.Join(errs...)
}

func (c *Cluster) chooseIstiod(name string) (*istiod, error) {
	if len(c.istiods) == 0 {
		return nil, c.withGaps(errors.New("no istiod was found"))
	}
	var names []string
	var chosen []*istiod
	for _, i := range c.istiods {
		names = append(names, i.Namespace+"/"+i.Revision)
		if name == "" || i.answers(strings.TrimPrefix(name, i.Namespace+"/")) {
			chosen = append(chosen, i)
		}
	}
	if len(chosen) != 1 {
		return nil, ChoiceError{fmt.Errorf("name one of these istiods with --from: %s", strings.Join(names, ", "))}
	}
	return chosen[0], nil
}

// chooseFairway passes over one whose revision is also an istiod's. To give that another would rename its
// Service and cut off its sidecars, so the plan is then for a second release.
func (c *Cluster) chooseFairway(from *istiod, revision string) (*fairway, error) {
	beside := slices.DeleteFunc(slices.Clone(c.fairways), func(f *fairway) bool {
		return f.namespace != from.Namespace || revision != "" && f.name() != revision || c.istiodAnswers(f.name())
	})
	switch {
	case len(beside) > 1:
		return nil, ChoiceError{errors.New("several Fairways are installed: name one, or a new one, with --revision")}
	case len(beside) == 1:
		return beside[0], nil
	}
	to := &fairway{namespace: from.Namespace, revision: cmp.Or(revision, "fairway")}
	if c.istiodAnswers(to.revision) {
		return nil, ChoiceError{fmt.Errorf("an istiod answers to %q: choose another name with --revision", to.revision)}
	}
	return to, nil
}
