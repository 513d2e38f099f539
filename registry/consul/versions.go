package consul

import (
	"maps"
	"strings"

	"github.com/hashicorp/consul/api"
)

// nodeVersions and checkVersions hold the index at which each was last modified.
type (
	nodeVersions  map[string]uint64
	checkVersions map[checkID]uint64
)

type checkID struct{ node, id string }

// nodeKey is needed because Consul ignores the case of a node's name.
func nodeKey(name string) string { return strings.ToLower(name) }

func (v nodeVersions) add(node *api.Node) { v[nodeKey(node.Node)] = node.ModifyIndex }

func (v checkVersions) add(checks ...*api.HealthCheck) {
	for _, check := range checks {
		v[checkID{nodeKey(check.Node), check.CheckID}] = check.ModifyIndex
	}
}

// A checkList is all checks, by what they are about.
type checkList struct {
	ofService, ofNode map[string]api.HealthChecks
}

func newCheckList(checks api.HealthChecks) checkList {
	l := checkList{ofService: map[string]api.HealthChecks{}, ofNode: map[string]api.HealthChecks{}}
	for _, check := range checks {
		switch {
		case check == nil:
		case check.ServiceID == "":
			l.ofNode[nodeKey(check.Node)] = append(l.ofNode[nodeKey(check.Node)], check)
		default:
			name := strings.ToLower(check.ServiceName)
			l.ofService[name] = append(l.ofService[name], check)
		}
	}
	return l
}

// A basis is the nodes and checks that one reading of a service saw.
//
// Each new list is compared with it, and not with the list before: a check may come and go between
// two lists, and a reading have seen it.
type basis struct {
	nodes  nodeVersions
	checks checkVersions
}

func basisOf(entries []*api.ServiceEntry) basis {
	b := basis{nodeVersions{}, checkVersions{}}
	for _, entry := range entries {
		b.nodes.add(entry.Node)
		b.checks.add(entry.Checks...)
	}
	return b
}

func (b basis) hasNodes(listed nodeVersions) bool {
	for node, version := range b.nodes {
		if listed[node] != version {
			return false
		}
	}
	return true
}

func (b basis) hasChecks(service string, listed checkList) bool {
	current := make(checkVersions, len(b.checks))
	current.add(listed.ofService[service]...)
	for node := range b.nodes {
		current.add(listed.ofNode[node]...)
	}
	return maps.Equal(b.checks, current)
}
