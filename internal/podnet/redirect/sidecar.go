package redirect

import (
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/nft"
)

const outboundChain = "outbound"

// Sidecar returns the redirection to a proxy that runs in the pod.
func Sidecar(plan capture.SidecarPlan) Redirection {
	chains := []nft.Chain{
		{Name: "arriving", Hook: nft.ArrivingNAT, Rules: sidecarArriving(plan)},
		{Name: "leaving", Hook: nft.LeavingNAT, Rules: sidecarLeaving(plan)},
		{Name: outboundChain, Rules: sidecarOutbound(plan.Outbound)},
	}
	if plan.DNS {
		chains = append(chains, upstreamDNSChains(nft.User(plan.UID), nft.Group(plan.GID))...)
	}
	return Redirection{table: nft.Table{Name: "fairway-sidecar", Chains: chains}, routing: inboundSource{}}
}

func sidecarArriving(plan capture.SidecarPlan) (r rules) {
	for _, name := range plan.ExcludedInterfaces {
		r.add("excluded interface", nft.ArrivingBy(name), nft.Accept())
	}
	for _, name := range plan.VirtualInterfaces {
		r.add("a nested machine's traffic is outbound", nft.ArrivingBy(name), nft.Goto(outboundChain))
	}
	r.add("the tunnel is dialled directly", nft.TCP(), nft.ToPort(capture.TunnelPort), nft.Accept())
	for _, port := range plan.Inbound.Ports {
		r.add("included port", nft.TCP(), nft.ToPort(port), nft.Redirect(capture.InboundPort))
	}
	if plan.Inbound.AllPorts {
		for _, port := range plan.Inbound.ExcludedPorts {
			r.add("excluded port", nft.TCP(), nft.ToPort(port), nft.Accept())
		}
		r.add("inbound capture", nft.TCP(), nft.Redirect(capture.InboundPort))
	}
	return r
}

func sidecarLeaving(plan capture.SidecarPlan) (r rules) {
	for _, name := range plan.ExcludedInterfaces {
		r.add("excluded interface", nft.LeavingBy(name), nft.Accept())
	}
	for _, port := range plan.Outbound.ExcludedPorts {
		r.add("excluded port", nft.TCP(), nft.ToPort(port), nft.Accept())
		r.add("excluded port", nft.UDP(), nft.ToPort(port), nft.Accept())
	}
	for _, source := range []string{capture.InboundSourceV4, capture.InboundSourceV6} {
		r.add("the proxy delivers to the application", nft.LeavingBy(loopback), nft.From(host(source)), nft.Accept())
	}
	for _, proxy := range []nft.Term{nft.User(plan.UID), nft.Group(plan.GID)} {
		if plan.DNS {
			r.add("the proxy asks a resolver", proxy, nft.TCP(), nft.ToPort(dnsPort), nft.Accept())
		}
		for _, localhost := range localhosts {
			r.add("the proxy picked its own pod as the endpoint",
				proxy, nft.LeavingBy(loopback), nft.Not(nft.To(localhost)),
				nft.TCP(), nft.Not(nft.ToPort(capture.TunnelPort)), nft.Redirect(capture.InboundPort))
		}
		r.add("the proxy's own traffic", proxy, nft.Accept())
	}
	if plan.DNS {
		r.add("DNS capture", nft.UDP(), nft.ToPort(dnsPort), nft.Redirect(capture.DNSPort))
		r.add("DNS capture", nft.TCP(), nft.ToPort(dnsPort), nft.Redirect(capture.DNSPort))
	}
	r.add("traffic within the pod", nft.LeavingBy(loopback), nft.Accept())
	r.add("the application's traffic", nft.Goto(outboundChain))
	return r
}

func sidecarOutbound(plan capture.Outbound) (r rules) {
	for _, prefix := range plan.ExcludedRanges {
		r.add("excluded range", nft.To(prefix), nft.Accept())
	}
	for _, port := range plan.Ports {
		r.add("included port", nft.TCP(), nft.ToPort(port), nft.Redirect(capture.OutboundPort))
	}
	for _, prefix := range plan.Ranges {
		r.add("included range", nft.To(prefix), nft.TCP(), nft.Redirect(capture.OutboundPort))
	}
	if plan.AllRanges {
		r.add("outbound capture", nft.TCP(), nft.Redirect(capture.OutboundPort))
	}
	return r
}

// upstreamDNSChains tracks the queries that match any of the proxy's terms in a zone of their own.
// Answers to redirected queries never left the pod, so they arrive already tracked and keep their zone.
func upstreamDNSChains(proxy ...nft.Term) []nft.Chain {
	var leaving, arriving rules
	for _, term := range proxy {
		leaving.add("the proxy's own queries", term, nft.UDP(), nft.ToPort(dnsPort), nft.SetZone(upstreamDNSZone))
	}
	arriving.add("answers to the proxy's own queries", nft.UDP(), nft.FromPort(dnsPort), nft.SetZone(upstreamDNSZone))
	return []nft.Chain{
		{Name: "leaving-zone", Hook: nft.LeavingRaw, Rules: leaving},
		{Name: "arriving-zone", Hook: nft.ArrivingRaw, Rules: arriving},
	}
}
