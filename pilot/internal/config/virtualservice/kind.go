// Package virtualservice is the kind VirtualService, which says where a host's traffic goes. It
// validates one, finds it by host or by gateway, and compiles it to the route model.
package virtualservice

import (
	"slices"

	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
)

// Spec is what a VirtualService says.
type Spec = *networking.VirtualService

// An Object is a validated VirtualService.
type Object = configstore.Object[Spec]

// Kind describes VirtualService.
var Kind = &configstore.Kind[Spec]{
	Resource: kinds.Kind{
		Group: configstore.NetworkingGroup, Name: "VirtualService", Plural: "virtualservices", Versions: configstore.NetworkingVersions,
		NewSpec: func() proto.Message { return new(networking.VirtualService) },
	},
	Validate: checkSpec,
	Equal:    configstore.EqualMessages[Spec],
	Hosts:    hostKeys,
	Keys: func(rule *Object) []configstore.Key {
		return slices.Concat(gatewayKeys(rule), serverHostKeys(rule), sniKeys(rule), delegationKeys(rule))
	},
	ClientLabels: clientLabels,
	Check: func(check *configstore.Checker, rule *Object) {
		if boundTo(rule.Spec, Mesh) {
			checkHosts(check, rule)
			checkLimit(check, rule, Mesh)
		}
		checkServers(check, rule)
		checkCatchAll(check, rule)
		checkDelegates(check, rule)
		checkDestinations(check, rule)
	},
}

// Public is the partition of the rules that every namespace sees. The others are named after the
// namespace that their rules are exported to.
const Public = "*"

func hostKeys(config *meshconfig.Config, rule *Object) (keys []configstore.HostKey) {
	if !boundTo(rule.Spec, Mesh) {
		return nil
	}
	partitions := []string{Public}
	if export := exportOf(config, rule); !export.Public() {
		partitions = configstore.Audiences(export, rule.Namespace)
	}
	for _, host := range rule.Spec.GetHosts() {
		for _, partition := range partitions {
			keys = append(keys, configstore.HostKey{Host: host, Partition: partition})
		}
	}
	return keys
}

func exportOf(config *meshconfig.Config, rule *Object) registry.ExportTo {
	return configstore.ExportOr(rule.Spec.GetExportTo(), config.DefaultVirtualServiceExportTo)
}

// Audience returns a namespace whose clients see a rule.
func Audience(config *meshconfig.Config, rule *Object) string {
	return exportOf(config, rule).Audience(rule.Namespace)
}

// For returns a client's rule for a host, or nil: the most specific one that it imports, then one
// exported to its namespace in particular, then the oldest.
func For(host configstore.Host, client configstore.Client) *Object {
	var best configstore.Match[Spec]
	for _, partition := range []string{client.Namespace, Public} {
		for _, rule := range configstore.ForHost[Spec](host, partition) {
			if rule.Specificity > best.Specificity && (client.Imports == nil || client.Imports(rule.Namespace, host.Name)) {
				best = rule
			}
		}
	}
	return best.Object
}

// Names reports whether a rule, which may be nil, lists a hostname itself and not by a wildcard.
func Names(rule *Object, hostname string) bool {
	return rule != nil && slices.Contains(rule.Spec.GetHosts(), hostname)
}

// AddExceptions notes the clients for which [For] may have another answer than for one of no namespace.
func AddExceptions(to *configstore.Exceptions, host configstore.Host) {
	for _, partition := range configstore.Partitions[Spec](host) {
		if partition != Public {
			to.Namespaces = append(to.Namespaces, partition)
		}
	}
}
