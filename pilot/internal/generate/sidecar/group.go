package sidecar

import (
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/fairway-mesh/fairway/internal/pmap"
	"github.com/fairway-mesh/fairway/pilot/internal/translate/listener"
	"github.com/fairway-mesh/fairway/xds"
)

// A listenerGroup is the parts of one listener, kept in such a way that one more virtual host costs
// little however many there are. It never changes.
type listenerGroup struct {
	socket listener.Socket
	parts  pmap.Map[*listenerPart] // by hostname
	ranked pmap.Map[*listenerPart] // those that may clash
	hosts  pmap.Map[hostBucket]    // the virtual hosts that cannot

	podRoutes pmap.Map[string] // by hostname

	speakingHTTP, unguarded, coveringNames int // counts of parts
}

// A hostBucket is a share of a route configuration's virtual hosts, with their bytes end to end.
type hostBucket struct {
	hosts  pmap.Map[*xds.Part]
	joined *xds.Part
}

// bucketOf keeps a namespace's hosts in few buckets: its clients have short names for them, and
// share all other buckets with the rest of the mesh.
func bucketOf(p *listenerPart) string {
	const namespaceBuckets, hostBuckets = 7, 8
	var namespace string
	if p.owner != nil {
		namespace = p.owner.Ref.Namespace
	}
	return strconv.FormatUint(xxhash.Sum64String(namespace)%namespaceBuckets*hostBuckets+xxhash.Sum64String(p.hostname)%hostBuckets, 10)
}

// exclusive returns the encoded listener of a host that has it to itself, or nil.
func (g *listenerGroup) exclusive() *xds.Resource {
	if g.parts.Len() == 1 {
		for _, part := range g.parts.All() {
			return part.exclusive
		}
	}
	return nil
}

// groupEditors change the groups of a view.
type groupEditors struct {
	from pmap.Map[*listenerGroup]
	open map[string]*groupEditor
}

func (e groupEditors) replace(from, to []*listenerPart) {
	for _, part := range from {
		e.edit(part.listener).remove(part.hostname)
	}
	for _, part := range to {
		e.edit(part.listener).add(part)
	}
}

func (e groupEditors) edit(name string) *groupEditor {
	if e.open[name] == nil {
		editor := new(groupEditor)
		if group, found := e.from.Get(name); found {
			*editor = groupEditor{listenerGroup: *group, editedParts: group.parts.Edit(), editedRanked: group.ranked.Edit()}
		}
		e.open[name] = editor
	}
	return e.open[name]
}

type groupEditor struct {
	listenerGroup
	editedParts, editedRanked pmap.Editor[*listenerPart]
	editedHosts               map[string]*pmap.Editor[*xds.Part] // by bucket
}

func (e *groupEditor) add(p *listenerPart) {
	e.remove(p.hostname)
	e.socket = p.socket // one egress listener serves a port, so all parts agree
	e.editedParts.Set(p.hostname, p)
	e.count(p, 1)
	if p.podRoute != "" {
		e.podRoutes = e.podRoutes.With(p.hostname, p.podRoute)
	}
	if p.mayClash() {
		e.editedRanked.Set(p.hostname, p)
	}
	if p.host.bucketed() {
		e.bucket(p).Set(p.hostname, p.host.part)
	}
}

func (e *groupEditor) remove(hostname string) {
	p, found := e.editedParts.Get(hostname)
	if !found {
		return
	}
	e.editedParts.Delete(hostname)
	e.editedRanked.Delete(hostname)
	e.count(p, -1)
	if p.podRoute != "" {
		e.podRoutes = e.podRoutes.Without(hostname)
	}
	if p.host.bucketed() {
		e.bucket(p).Delete(hostname)
	}
}

func (e *groupEditor) count(p *listenerPart, by int) {
	if p.host != nil && !p.passive {
		e.speakingHTTP += by
	}
	if p.host != nil && !p.guarded {
		e.unguarded += by
	}
	if p.coversNames {
		e.coveringNames += by
	}
}

func (e *groupEditor) bucket(p *listenerPart) *pmap.Editor[*xds.Part] {
	id := bucketOf(p)
	if e.editedHosts[id] == nil {
		if e.editedHosts == nil {
			e.editedHosts = map[string]*pmap.Editor[*xds.Part]{}
		}
		bucket, _ := e.hosts.Get(id)
		e.editedHosts[id] = new(bucket.hosts.Edit())
	}
	return e.editedHosts[id]
}

// finish returns the edited group. If its ranked parts are those of the base view's group, which may
// be nil, it takes that very map, so that the two share what is built from it.
func (e *groupEditor) finish(base *listenerGroup) *listenerGroup {
	group := e.listenerGroup
	group.parts, group.ranked = e.editedParts.Map(), e.editedRanked.Map()
	if base != nil && pmap.Equal(group.ranked, base.ranked) {
		group.ranked = base.ranked
	}
	if base != nil && pmap.Equal(group.podRoutes, base.podRoutes) {
		group.podRoutes = base.podRoutes
	}
	buckets := group.hosts.Edit()
	for id, edited := range e.editedHosts {
		if edited.Len() == 0 {
			buckets.Delete(id)
			continue
		}
		hosts, parts := edited.Map(), make([]*xds.Part, 0, edited.Len())
		for _, part := range hosts.All() {
			parts = append(parts, part)
		}
		buckets.Set(id, hostBucket{hosts, xds.Join(parts)})
	}
	group.hosts = buckets.Map()
	return &group
}
