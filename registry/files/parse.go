package files

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/internal/brief"
	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/internal/spelling"
	"github.com/fairway-mesh/fairway/registry"
)

// maxName is the length of the longest name that Kubernetes gives an object.
const maxName = validation.DNS1123SubdomainMaxLength

// A parser turns files into objects.
type parser struct {
	decoders []decoder
}

func newParser(options Options) *parser {
	decoders := coreDecoders(cmp.Or(options.Domain, "cluster.local"))
	for _, kind := range options.Kinds {
		decoders = append(decoders, customDecoder(kind))
	}
	return &parser{decoders}
}

func (p *parser) parse(path string, data []byte) content {
	c := newContentBuilder()
	err := manifest.Visit(path, data, func(document manifest.Document) {
		group := groupOf(document.APIVersion)
		switch d, found := p.decoderFor(document.Kind, group); {
		case found:
			c.add(document, d)
		case document.Kind == "":
			c.warnings.Add(registry.Problem{
				Severity: registry.Warning, Position: document.Position(""),
				Reason: "skipped, as it is not a Kubernetes object", Remedy: "move it out of this folder",
			})
		default:
			c.addUnknown(document, group, p.kindsLike(group))
		}
	})
	if broken, ok := errors.AsType[*manifest.Error](err); ok {
		c.errors.Add(broken.Problems...)
	}
	return c.content()
}

// decoderFor prefers the kind of that very group, since two groups may have kinds of one name.
func (p *parser) decoderFor(kind, group string) (best decoder, found bool) {
	for _, d := range p.decoders {
		if d.kind == kind && (d.group == group || !found && d.meantBy(group)) {
			best, found = d, true
		}
	}
	return best, found
}

func (c *contentBuilder) add(document manifest.Document, d decoder) {
	var unreadable []registry.Problem
	if versions := d.apiVersions(); !slices.Contains(versions, document.APIVersion) {
		unreadable = append(unreadable, registry.Problem{
			Severity: registry.Invalid, Field: "apiVersion", Value: document.APIVersion,
			Reason: "not a version of " + d.kind, Remedy: "use " + versions[0],
		})
	}
	if document.Name == "" {
		unreadable = append(unreadable, registry.Problem{
			Severity: registry.Invalid, Field: "metadata.name", Reason: "the object has no name", Remedy: "give it one",
		})
	}
	for _, part := range [][2]string{{"metadata.name", document.Name}, {"metadata.namespace", document.Namespace}} {
		if field, text := part[0], part[1]; len(text) > maxName {
			unreadable = append(unreadable, registry.Problem{
				Severity: registry.Invalid, Field: field, Value: brief.Text(text, maxName),
				Reason: fmt.Sprintf("longer than the limit of %d characters", maxName), Remedy: "shorten it",
			})
		}
	}
	ref := refOf(document, !d.clusterScoped)
	ref.Kind = cmp.Or(d.refKind, d.kind)
	result := d.decode(document, ref, unreadable)
	for _, problem := range document.Locate(result.unreadable) {
		problem.Severity = registry.Invalid
		c.errors.Add(problem)
	}
	if len(result.unreadable) == 0 || d.failsClosed {
		c.addObject(object{
			Record:   registry.Record{Ref: ref, Value: result.value, Problems: document.Locate(result.problems)},
			position: document.Position(""),
			policy:   d.failsClosed,
		})
	}
}

// addUnknown reports a kind that is not read, if its author would expect it to be. A misspelt kind
// is an error like a misspelt field: a slip while editing must not delete the object.
func (c *contentBuilder) addUnknown(document manifest.Document, group string, known []string) {
	kind, ref := document.Kind, refOf(document, true)
	problem := registry.Problem{
		Severity: registry.Unsupported, Position: document.Position("kind"), Field: "kind", Value: ref.Kind,
		Reason: "Fairway does not implement this kind", Remedy: "it has no effect, so remove it",
	}
	switch {
	case kind == "Endpoints" && group == "":
		problem.Remedy = "write an EndpointSlice instead"
	case !isRouteKind(kind) && len(spelling.Near(kind, known)) > 0, len(known) > 0 && !kindPattern.MatchString(kind):
		problem.Severity, problem.Reason, problem.Remedy = registry.Invalid, "unknown kind", spelling.Remedy(kind, known)
		c.errors.Add(problem)
		return
	case isIstio(group):
	case len(known) > 0 && group != "" && group != discoveryv1.GroupName: // an API of which other kinds are read
		ref.Kind += "." + group
	default:
		return
	}
	record := registry.Record{Ref: ref, Problems: []registry.Problem{problem}}
	c.addObject(object{Record: record, position: document.Position("")})
}

// isRouteKind tells the Gateway API's routes, whose names are a slip apart, from misspellings of each other.
func isRouteKind(kind string) bool {
	return slices.Contains([]string{"HTTPRoute", "GRPCRoute", "TLSRoute", "TCPRoute", "UDPRoute"}, kind)
}

var kindPattern = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

// kindsLike returns the kinds that are read of a group, counting all of Istio's groups as one.
func (p *parser) kindsLike(group string) (known []string) {
	for _, d := range p.decoders {
		if d.group == group || isIstio(d.group) && isIstio(group) {
			known = append(known, d.kind)
		}
	}
	return known
}

func refOf(document manifest.Document, namespaced bool) registry.Ref {
	ref := registry.Ref{Source: Name, Kind: brief.Text(document.Kind, maxName), Name: brief.Text(document.Name, maxName)}
	if namespaced {
		ref.Namespace = cmp.Or(brief.Text(document.Namespace, maxName), "default")
	}
	return ref
}

// groupOf also finds the group of an apiVersion whose version was forgotten.
func groupOf(apiVersion string) string {
	if group, _, found := strings.Cut(apiVersion, "/"); found || strings.Contains(group, ".") {
		return group
	}
	return ""
}

func isIstio(group string) bool { return strings.HasSuffix("."+group, ".istio.io") }
