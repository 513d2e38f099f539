package migration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry"
)

const (
	defaultDomain  = "cluster.local"
	istiodMeshFile = "/etc/istio/config/mesh"
)

// A carriedMesh is an istiod's mesh config as Fairway is to be given it.
type carriedMesh struct {
	values tree               // Fairway accepts it
	lost   []registry.Problem // what would have no effect there
	// ingressClass and ingressMode say which Ingresses istiod serves.
	ingressClass, ingressMode string
}

func (r *reader) readMesh(ctx context.Context, i *istiod) {
	written, unknown, err := r.meshOf(ctx, i)
	if err == nil {
		i.mesh, err = carry(written, unknown, i.env("PILOT_TRACE_SAMPLING"))
	}
	if err != nil {
		r.gap("The mesh config of "+i.String(), err)
	}
}

// meshOf reads it as istiod does: from a file if there is one and else from its ConfigMap, over a shared one.
// A ConfigMap that is missing is an error, since an istiod in another cluster has its own there.
func (r *reader) meshOf(ctx context.Context, i *istiod) (merged tree, unknown []string, err error) {
	i.meshRef = registry.Ref{Kind: "ConfigMap", Namespace: i.Namespace, Name: i.objectName("istio")}
	name, key, err := i.mounted(cmp.Or(i.flags["meshConfig"], istiodMeshFile))
	switch {
	case err == nil:
		i.meshRef.Name = name
	case errors.Is(err, errNotMounted) && i.flags["meshConfig"] == "":
		key = "mesh"
	default:
		return nil, nil, err
	}
	merged = tree{}
	for _, source := range [][2]string{{i.env("SHARED_MESH_CONFIG"), "mesh"}, {i.meshRef.Name, key}} {
		if source[0] == "" {
			continue
		}
		stored, err := r.configMap(ctx, i.Namespace, source[0])
		if err != nil {
			return nil, nil, err
		}
		written, strange, err := parseMesh([]byte(stored.Data[source[1]]))
		if err != nil {
			return nil, nil, fmt.Errorf("ConfigMap %s: %w", source[0], err)
		}
		overlay(merged, written)
		unknown = append(unknown, strange...)
		var known struct{ Networks map[string]struct{} }
		i.networks = i.networks || yaml.Unmarshal([]byte(stored.Data["meshNetworks"]), &known) != nil || len(known.Networks) > 0
	}
	return merged, unknown, nil
}

// overlay follows istiod: a field replaces the earlier one, apart from four that are merged.
func overlay(base, over tree) {
	for key, value := range over {
		object, isObject := value.(tree)
		list, isList := value.([]any)
		earlier, _ := base[key].([]any)
		switch {
		case isObject && (key == "defaultConfig" || key == "defaultProviders"):
			overlay(child(base, key), object)
		case isObject && key == "proxyMetadata":
			maps.Copy(child(base, key), object)
		case isList && key == "trustDomainAliases":
			base[key] = unite(earlier, list, func(alias any) string { return fmt.Sprint(alias) })
		case isList && key == "extensionProviders":
			base[key] = unite(earlier, list, func(provider any) string {
				fields, _ := provider.(tree)
				return fmt.Sprint(fields["name"])
			})
		default:
			base[key] = value
		}
	}
}

// unite returns the later items, after those of the earlier that none of them replaces.
func unite(earlier, later []any, name func(any) string) []any {
	kept := slices.DeleteFunc(earlier, func(old any) bool {
		return slices.ContainsFunc(later, func(item any) bool { return name(item) == name(old) })
	})
	return append(append([]any{}, kept...), later...)
}

// needless are settings whose loss changes nothing, or is reported under another heading.
var needless = []string{
	"defaultConfig.discoveryAddress", "defaultConfig.image", "defaultConfig.proxyMetadata.ISTIO_META_ENABLE_HBONE",
	"serviceScopeConfigs", // only for several networks
	"ingressClass", "ingressControllerMode", "ingressService", "ingressSelector",
}

func carry(written tree, unknown []string, traceSampling string) (*carriedMesh, error) {
	c := &carriedMesh{values: written}
	c.ingressClass, _ = written["ingressClass"].(string)
	c.ingressMode, _ = written["ingressControllerMode"].(string)
	for _, path := range unknown {
		c.lost = append(c.lost, registry.Problem{Field: path, Reason: "its release of Istio's API has no such field"})
	}
	c.stateDefaults(traceSampling)
	for _, path := range needless {
		c.remove(path)
	}
	config, err := c.dropInvalid()
	if err != nil {
		return nil, err
	}
	// From the last, since removing an item renumbers those after it.
	for _, problem := range slices.Backward(config.Problems) {
		if problem.Severity != registry.Unsupported {
			continue // it can be mended
		}
		before := c.values
		c.remove(problem.Field)
		// A setting that Fairway ignores may still hold another back, as tlsSettings does a plaintext tracer.
		if after, err := c.parse(); err != nil || !after.SameEffect(config) {
			c.values = before
		}
	}
	c.lost = append(c.lost, config.Problems...)
	c.dropEmpty("defaultConfig", "proxyMetadata")
	return c, nil
}

// stateDefaults writes out those of istiod's defaults that are not Fairway's.
func (c *carriedMesh) stateDefaults(traceSampling string) {
	if name, _ := c.values["rootNamespace"].(string); name == "" {
		c.values["rootNamespace"] = "istio-system"
	}
	if providers := child(c.values, "defaultProviders"); providers["metrics"] == nil {
		providers["metrics"] = []any{}
	}
	if percent, err := strconv.ParseFloat(traceSampling, 64); err == nil && percent != 1 && percent > 0 && percent <= 100 {
		if tracing := child(child(c.values, "defaultConfig"), "tracing"); tracing["sampling"] == nil {
			tracing["sampling"] = percent
		}
	}
}

func (c *carriedMesh) parse() (*meshconfig.Config, error) {
	return meshconfig.Parse("mesh", encode(c.values), meshconfig.Default("istio-system", defaultDomain))
}

func (c *carriedMesh) remove(path string) bool {
	rest, found := without(c.values, path)
	c.values = rest.(tree)
	return found
}

// dropInvalid removes what would keep Fairway from starting: a whole provider or field, never a part of one.
func (c *carriedMesh) dropInvalid() (*meshconfig.Config, error) {
	for {
		config, err := c.parse()
		refusal, refused := errors.AsType[*manifest.Error](err)
		if !refused {
			return config, err
		}
		problem := refusal.Problems[len(refusal.Problems)-1]
		whole := topField(problem.Field)
		switch whole {
		case "defaultConfig":
			whole = problem.Field
		case "extensionProviders":
			whole, _, _ = strings.Cut(problem.Field, ".")
		}
		if !c.remove(whole) {
			return nil, err
		}
		problem.Remedy += "; until then " + whole + " is left out"
		c.lost = append(c.lost, problem)
	}
}

func (c *carriedMesh) dropEmpty(outer, inner string) {
	if len(child(child(c.values, outer), inner)) == 0 {
		c.remove(outer + "." + inner)
	}
	if len(child(c.values, outer)) == 0 {
		c.remove(outer)
	}
}

func topField(path string) string { return path[:strings.IndexAny(path+".", ".[")] }
