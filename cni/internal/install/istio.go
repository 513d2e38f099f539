package install

import (
	"encoding/json"

	"github.com/fairway-mesh/fairway/cni/internal/member"
)

// FindIstioCNI returns which pods istio-cni captures on this node, going by the chain. Its entry stays
// while its agent restarts, which its socket does not.
func FindIstioCNI(confDir string) member.IstioCNI {
	paths, _ := configPaths(confDir)
	for _, path := range paths {
		if c, err := readConfig(path); err == nil {
			return c.istioCNI()
		}
	}
	return member.IstioCNIAbsent
}

func (c chain) istioCNI() member.IstioCNI {
	for _, plugin := range c.plugins {
		if plugin.kind != "istio-cni" {
			continue
		}
		var entry struct {
			Ambient bool `json:"ambient_enabled"`
		}
		if json.Unmarshal(c.text[plugin.start:plugin.end], &entry) == nil && entry.Ambient {
			return member.IstioCNIAmbient
		}
		return member.IstioCNISidecars
	}
	return member.IstioCNIAbsent
}
