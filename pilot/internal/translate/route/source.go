package route

import "github.com/fairway-mesh/fairway/pilot/internal/config/virtualservice"

func (c Context) selectedBy(s virtualservice.ClientMatch) bool {
	return (s.GetPort() == 0 || s.GetPort() == uint32(c.Port)) &&
		virtualservice.BindsToMesh(s.GetGateways()) &&
		(s.GetSourceNamespace() == "" || s.GetSourceNamespace() == c.Namespace) &&
		c.Labels.Contains(s.GetSourceLabels())
}

// orEverything stands in a nil match, which has no conditions, for a rule that lists none.
func orEverything[M any](matches []*M) []*M {
	if len(matches) == 0 {
		return []*M{nil}
	}
	return matches
}
