package migration

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config"
	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/registry"
)

const gatewayGroup = "gateway.networking.k8s.io"

// An object is one of Istio's or the Gateway API's groups.
type object struct {
	ref           registry.Ref // with the kind as the API server names it
	group, plural string
	known         bool
	revision      string // its label
	json          json.RawMessage
}

func isMeshGroup(group string) bool {
	return strings.HasSuffix("."+group, ".istio.io") || slices.Contains([]string{
		gatewayGroup, "gateway.networking.x-k8s.io", "inference.networking.k8s.io", "inference.networking.x-k8s.io",
	}, group)
}

// readObjects goes by what the API server serves, and not by Fairway's kinds. That takes no right to list CRDs.
func (r *reader) readObjects(ctx context.Context) {
	groups, err := get[metav1.APIGroupList](ctx, r, "/apis")
	if err != nil {
		r.gap("The objects of Istio's and the Gateway API's groups", err)
		return
	}
	known := config.Kinds(defaultDomain)
	for _, group := range groups.Groups {
		if !isMeshGroup(group.Name) {
			continue
		}
		var resources []metav1.APIResource
		for _, version := range group.Versions {
			served, err := get[metav1.APIResourceList](ctx, r, "/apis/"+version.GroupVersion)
			if err != nil {
				r.gap("The objects of "+version.GroupVersion, err)
				continue
			}
			for _, resource := range served.APIResources {
				if resource.Group, resource.Version = group.Name, version.Version; slices.Contains(resource.Verbs, "list") {
					resources = append(resources, resource)
				}
			}
		}
		// Each is read once: at a version that Fairway knows, or else at the server's preferred one.
		read := map[string]bool{}
		for _, knownOnly := range []bool{true, false} {
			for _, resource := range resources {
				isKnown := slices.ContainsFunc(known, func(k kinds.Kind) bool {
					return k.Group == group.Name && k.Plural == resource.Name && slices.Contains(k.Versions, resource.Version)
				})
				if !read[resource.Name] && isKnown == knownOnly {
					read[resource.Name] = true
					r.readResource(ctx, resource, isKnown)
				}
			}
		}
	}
}

func (r *reader) readResource(ctx context.Context, resource metav1.APIResource, known bool) {
	err := each(ctx, r, "/apis/"+resource.Group+"/"+resource.Version+"/"+resource.Name, "", func(text *json.RawMessage) {
		var meta metav1.PartialObjectMetadata
		_ = json.Unmarshal(*text, &meta) // the API server has checked it
		r.objects = append(r.objects, object{
			ref: refOf(resource.Kind, &meta.ObjectMeta), group: resource.Group, plural: resource.Name,
			known: known, revision: meta.Labels[revisionLabel], json: *text,
		})
	})
	if err != nil {
		r.gap("The objects of "+resource.Name+"."+resource.Group, err)
	}
}

// Records returns the objects of some kinds as a source of that name would deliver them.
func (c *Cluster) Records(source string, all []kinds.Kind) (records []registry.Record) {
	for _, o := range c.objects {
		at := slices.IndexFunc(all, func(k kinds.Kind) bool { return k.Group == o.group && k.Plural == o.plural })
		if at < 0 || !o.known {
			continue
		}
		record := registry.Record{Ref: registry.Ref{Source: source, Kind: all[at].RefKind(), Namespace: o.ref.Namespace, Name: o.ref.Name}}
		if decoded, err := all[at].Decode(o.json); err != nil {
			record.Problems = []registry.Problem{{Severity: registry.Invalid, Reason: err.Error()}}
		} else {
			record.Value, record.Problems = all[at].Convert(decoded)
		}
		if !record.Gone() {
			records = append(records, record)
		}
	}
	return records
}

// guardsAccess goes by the group, and else takes every policy for one that may.
func (o object) guardsAccess() bool {
	return strings.HasPrefix(o.group, "security.") || strings.HasPrefix(o.group, "extensions.") || strings.HasPrefix(o.group, "rbac.") ||
		strings.HasSuffix(o.ref.Kind, "Policy") || o.ref.Kind == "Sidecar"
}

// labelled reports whether the object applies in one revision alone. A Gateway's label only says who deploys it.
func (o object) labelled() bool {
	return o.known && o.revision != "" && o.ref.Namespace != "" && !o.isGateway()
}

func (f *finder) configObjects(targets []*fairway) {
	for _, o := range f.objects {
		switch {
		case !o.known:
			f.add(difference.Row{
				ID: "unknown-kind", Case: "There are objects of " + o.plural + "." + o.group, Security: o.guardsAccess(),
				Istiod: "may act on them", Fairway: "does not know the kind, or its version, and never reads them", Remedy: "see whether the mesh depends on them",
			}, o.ref)
		case !o.labelled():
		case f.fairwayAnswers(o.revision):
			f.otherRevision(o, targets)
		case len(f.fairways) > 0 || len(f.istiods) > 0,
			f.deploymentsSeen && !slices.ContainsFunc(targets, func(planned *fairway) bool { return planned.answers(o.revision) }):
			f.notFairways(o)
		}
	}
}

// otherRevision reports a policy that one Fairway enforces and another does not.
func (f *finder) otherRevision(o object, targets []*fairway) {
	for _, target := range targets {
		if o.guardsAccess() && !target.answers(o.revision) {
			f.add(difference.Row{
				ID: "other-revision", Case: "A policy is labelled `istio.io/rev` for another Fairway than " + target.name(), Security: true,
				Istiod:  "also applies it in one revision alone",
				Fairway: "leaves it out: the proxies of revision " + target.name() + " do not enforce this policy",
				Remedy:  "remove the label before a workload that it protects moves to that revision",
			}, o.ref)
		}
	}
}

// notFairways reports an object whose label names no Fairway. istiod matches config by its revision, never by a tag.
func (f *finder) notFairways(o object) {
	row := difference.Row{ID: "labelled-object", Security: o.guardsAccess()}
	switch {
	case slices.ContainsFunc(f.istiods, func(i *istiod) bool { return i.Revision == o.revision }):
		row.Case, row.Carried = "Config is labelled `istio.io/rev` for a revision that is not Fairway's", true
		row.Istiod, row.Fairway = "applies it in that revision", "does not apply it"
		row.Remedy = "remove the label before the workloads that it concerns move"
	case f.istiodAnswers(o.revision):
		row.Case = "Config is labelled `istio.io/rev` with one of istiod's tags"
		row.Istiod, row.Fairway = "ignores it, since only its revision counts for config", "starts to apply it when it takes over that tag"
		row.Remedy = "delete it, or remove the label if it should apply"
	default:
		row.Case = "Config is labelled `istio.io/rev` for no control plane that was found"
		row.Istiod, row.Fairway = "does not apply it", "does not either, so it applies nowhere"
		row.Remedy = "delete it, or remove the label if it should apply"
	}
	f.add(row, o.ref)
}
