package config

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/registry"
)

// namingHosts has a kind note, in the problems of an object that it leaves out, the hosts that the object names.
// Nothing else is kept of such an object.
func namingHosts(kind kinds.Kind, domain string) kinds.Kind {
	convert := kind.Convert
	kind.Convert = func(o kinds.Object) (registry.Value, []registry.Problem) {
		value, problems := convert(o)
		if value != nil {
			return value, problems
		}
		var written, hosts []string
		switch spec := o.Spec.(type) {
		case interface{ GetHosts() []string }:
			written = spec.GetHosts()
		case interface{ GetHost() string }:
			written = []string{spec.GetHost()}
		}
		field := validate.Spec(kinds.Object{Meta: o.Meta}, domain)
		for _, name := range written {
			name, _, _ = strings.Cut(name, ":") // a port is a common reason for being left out
			if name != "" && len(name) <= validation.DNS1123SubdomainMaxLength {
				hosts = append(hosts, field.Host(name))
			}
		}
		problems = slices.Clone(problems)
		joined := strings.Join(hosts, " ")
		for i := range problems {
			problems[i].Hosts = joined
		}
		return nil, problems
	}
	return kind
}
