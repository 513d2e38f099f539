package istiod

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A difference is one fact on which the control planes disagree. A fact that one side lacks is empty.
type difference struct {
	client          client
	probe           probe  // unless it is about a cluster
	cluster         string // unless it is about a probe
	field           string
	istiod, fairway string

	theirs, ours facts    // the facts beside it
	hosts        []string // those that it concerns
}

// The field that says where a probe goes. If that differs, its settings are not compared.
const outcomeField = "outcome"

func (d difference) String() string {
	subject := "cluster " + d.cluster
	if d.cluster == "" {
		subject = d.probe.String()
	}
	return fmt.Sprintf("%s, %s: %s\n  istiod:  %s\n  Fairway: %s", d.client.name, subject, d.field, cmp.Or(d.istiod, "-"), cmp.Or(d.fairway, "-"))
}

// each returns a difference like d for each fact on which its two sides disagree.
func (d difference) each() (found []difference) {
	for _, d.field = range sortedKeys(d.theirs, d.ours) {
		if d.istiod, d.fairway = d.theirs[d.field], d.ours[d.field]; d.istiod != d.fairway {
			found = append(found, d)
		}
	}
	return found
}

func compare(c client, istiod, fairway *envoy) (found []difference) {
	compared := map[[2]*outcome]bool{}
	for _, p := range slices.Concat(outboundProbes(c, istiod, fairway), inboundProbes(c, istiod, fairway)) {
		theirs, ours := istiod.outcomeOf(p), fairway.outcomeOf(p)
		d := difference{client: c, probe: p, theirs: theirs.settings, ours: ours.settings}
		switch pair := [2]*outcome{theirs, ours}; {
		case theirs.summary != ours.summary:
			d.theirs, d.ours = facts{outcomeField: theirs.summary}, facts{outcomeField: ours.summary}
		case compared[pair]:
			continue
		default:
			compared[pair] = true
		}
		d.hosts = hostsOf(slices.Concat(theirs.clusters, ours.clusters)...)
		if len(d.hosts) == 0 { // any host of the port may be why
			d.hosts = hostsOf(fairway.clustersOn(p.to.Port())...)
		}
		found = append(found, d.each()...)
	}
	// A cluster that only one side has matters only if a probe gets there.
	for _, name := range sortedKeys(istiod.clusters, fairway.clusters) {
		if istiod.clusters[name] != nil && fairway.clusters[name] != nil && name != blackHole {
			d := difference{client: c, cluster: name, theirs: istiod.clusterFacts(name, c), ours: fairway.clusterFacts(name, c), hosts: hostsOf(name)}
			found = append(found, d.each()...)
		}
	}
	return found
}

func (e *envoy) clustersOn(port uint16) []string {
	return slices.DeleteFunc(sortedKeys(e.clusters, nil), func(name string) bool { return !strings.HasPrefix(name, fmt.Sprintf("outbound|%d|", port)) })
}

func hostsOf(clusters ...string) (hosts []string) {
	for _, name := range clusters {
		if strings.HasPrefix(name, "outbound|") {
			hosts = append(hosts, name[strings.LastIndexByte(name, '|')+1:])
		}
	}
	return hosts
}
