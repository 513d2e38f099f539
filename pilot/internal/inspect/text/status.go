package text

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
)

// Status prints the replicas, their sources and their proxies.
func Status(replicas []inspect.Replica) string {
	p := newPage()
	p.row("REPLICA", "VERSION", "READY", "PROXIES", "LEADER")
	var faults, rejections [][]string
	for _, r := range replicas {
		ready, proxies := map[bool]string{true: "yes", false: "no"}[r.Ready], fmt.Sprint(len(r.Proxies))
		if r.Unreachable {
			ready, proxies = "unknown", "unknown"
		}
		p.row(r.Name, cmp.Or(r.Version, "-"), ready, proxies, cmp.Or(r.Leader, "-"))
		if len(r.Faults) > 0 {
			faults = append(faults, append([]string{r.Name}, r.Faults...))
		}
	}
	p.row()
	p.row("SOURCE", "STATE", "OBJECTS", "REPLICA")
	for _, r := range replicas {
		for _, source := range r.Sources {
			p.row(source.Name, string(source.State), fmt.Sprint(source.Objects), r.Name)
			if source.Error != "" {
				faults = append(faults, []string{source.Name + " on " + r.Name, source.Error, "Its last state is served while it is retried."})
			}
		}
	}
	p.row()
	p.row("PROXY", "KIND", "XDS", "STATE", "REPLICA", "LOADED")
	for _, r := range replicas {
		for _, proxy := range r.Proxies {
			p.row(proxy.Name, string(proxy.Kind), string(proxy.Variant), string(proxy.State), r.Name, loaded(proxy.Loaded))
			for _, rejection := range proxy.Rejections {
				rejections = append(rejections, describeRejection(proxy.Name, rejection))
			}
		}
	}
	p.list("Faults", len(faults), func(i int) { p.item(faults[i][0], faults[i][1:]...) })
	p.list("Rejected config", len(rejections), func(i int) { p.item(rejections[i][0], rejections[i][1:]...) })
	return p.String()
}

func loaded(l *inspect.Loaded) string {
	if l == nil {
		return "all"
	}
	return fmt.Sprintf("%d of %d clusters", l.Clusters, l.Of)
}

func describeRejection(proxy string, r inspect.Rejection) []string {
	lines := []string{proxy + " rejects " + r.Type + " " + strings.Join(r.Resources, ", "), r.Message}
	for _, object := range r.Objects {
		lines = append(lines, "From "+object.String())
	}
	for _, object := range r.Deleted {
		lines = append(lines, "From the deletion of "+object.String())
	}
	advice := "correct the object behind it"
	switch {
	case len(r.Objects) > 0:
	case len(r.Deleted) > 0:
		advice = "restore what was deleted, or correct what has taken its place"
	default:
		advice = "the cause is not known, so read the resource with 'fairway config " + proxy + " -o json'"
	}
	return append(lines, remedy(advice+"; until then the proxy keeps its last good config"))
}
