package plugin

import (
	"encoding/json"
	"net/netip"
	"strings"

	"github.com/containernetworking/cni/pkg/skel"
	"github.com/containernetworking/cni/pkg/types"

	"github.com/fairway-mesh/fairway/cni/internal/agentapi"
	"github.com/fairway-mesh/fairway/cni/internal/netconf"
)

// A call is what the runtime passed to the plugin.
type call struct {
	netconf.Entry
	PrevResult json.RawMessage `json:"prevResult"`

	sandbox agentapi.Sandbox
}

func parse(args *skel.CmdArgs) (*call, error) {
	var c call
	if err := json.Unmarshal(args.StdinData, &c); err != nil {
		return nil, types.NewError(types.ErrDecodingFailure, "cannot decode the configuration", err.Error())
	}
	if c.Socket == "" {
		return nil, types.NewError(types.ErrInvalidNetworkConfig, `the configuration has no "socket"`,
			"the node agent, fairway-node, writes this plugin's entry")
	}
	// types.LoadArgs would refuse the keys that are meant for other plugins.
	for pair := range strings.SplitSeq(args.Args, ";") {
		switch key, value, _ := strings.Cut(pair, "="); key {
		case "K8S_POD_NAMESPACE":
			c.sandbox.Namespace = value
		case "K8S_POD_NAME":
			c.sandbox.Name = value
		case "K8S_POD_UID":
			c.sandbox.UID = value
		}
	}
	return &c, nil
}

// exempt reports whether the container is no pod at all, or one that is never captured.
func (c *call) exempt() bool {
	return c.sandbox.Namespace == "" || c.sandbox.Name == "" || c.Exempt(c.sandbox.Namespace, c.sandbox.Name)
}

// readIPs takes the sandbox's addresses from the result of the plugins before this one. The
// library's conversions between result versions panic on a null address, so it reads both forms itself.
func (c *call) readIPs() error {
	if len(c.PrevResult) == 0 || string(c.PrevResult) == "null" {
		return types.NewError(types.ErrInvalidNetworkConfig, "the configuration has no prevResult",
			netconf.PluginType+" must follow another plugin in a chain")
	}
	var result struct {
		IPs []struct {
			Address netip.Prefix `json:"address"`
		} `json:"ips"`
		IP4, IP6 struct { // before version 0.3.0
			IP netip.Prefix `json:"ip"`
		}
	}
	if err := json.Unmarshal(c.PrevResult, &result); err != nil {
		return types.NewError(types.ErrDecodingFailure, "cannot decode prevResult", err.Error())
	}
	prefixes := []netip.Prefix{result.IP4.IP, result.IP6.IP}
	for _, config := range result.IPs {
		prefixes = append(prefixes, config.Address)
	}
	for _, prefix := range prefixes {
		if prefix.IsValid() {
			c.sandbox.IPs = append(c.sandbox.IPs, prefix.Addr().Unmap())
		}
	}
	return nil
}
