package inspect

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/served"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// These follow the rules of internal/podnet/redirect. An error says why it is not known whether a connection is captured.

func (p *peer) sidecarPlan() (capture.SidecarPlan, error) {
	if p.node.Interception == proxy.None { // it has no rules, and no listener for them
		return capture.ParseSidecar(nil)
	}
	plan, err := capture.ParseSidecar(p.ProxyAnnotations)
	switch {
	case err != nil:
		return plan, fmt.Errorf("what is captured in %s is not known: %w", p.Ref, err)
	case len(plan.ExcludedInterfaces) > 0:
		return plan, fmt.Errorf("%s excludes interfaces from capture, and which one the connection uses is not known", p.Ref)
	}
	return plan, nil
}

// capturesOutbound reports whether a connection that the pod's application opens goes to its sidecar.
func (p *peer) capturesOutbound(to netip.Addr, port uint16) (bool, error) {
	all, err := p.sidecarPlan()
	if err != nil {
		return false, err
	}
	plan := all.Outbound
	within := func(ranges []netip.Prefix) (bool, error) {
		if slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(to) && (served.IsKnown(to) || r.Bits() == 0) }) {
			return true, nil
		}
		if len(ranges) > 0 && !served.IsKnown(to) {
			return false, fmt.Errorf("%s captures by the destination's IP address, which is not known", p.Ref)
		}
		return false, nil
	}
	if slices.Contains(plan.ExcludedPorts, port) {
		return false, nil
	}
	if excluded, err := within(plan.ExcludedRanges); excluded || err != nil {
		return false, err
	}
	if p.ProxyUser {
		return false, fmt.Errorf("a container of %s has the sidecar's user or group, so what it sends is not captured", p.Ref)
	}
	if plan.AllRanges || slices.Contains(plan.Ports, port) {
		return true, nil
	}
	return within(plan.Ranges)
}

// capturesInbound reports whether a connection that the pod is sent goes to its sidecar or to ztunnel.
func (p *peer) capturesInbound(s served.Stream) (bool, error) {
	if p.node.Kind == proxy.Ztunnel {
		plan, _ := capture.ParseAmbient(p.ProxyAnnotations, false) // a bad value counts as absent
		return !plan.BypassInbound || s.Port == capture.TunnelPort, nil
	}
	plan, err := p.sidecarPlan()
	switch {
	case err != nil || s.Port == capture.TunnelPort:
		return false, err
	case slices.Contains(p.node.IPs, s.Source): // the sidecar has picked its own pod
		return true, nil
	case plan.Inbound.AllPorts:
		return !slices.Contains(plan.Inbound.ExcludedPorts, s.Port), nil
	}
	return slices.Contains(plan.Inbound.Ports, s.Port), nil
}
