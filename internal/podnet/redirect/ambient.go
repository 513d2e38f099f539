package redirect

import (
	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/internal/podnet/nft"
)

const (
	proxyMark = 0x539 // ztunnel puts it on all its sockets
	replyMark = 0x111 // the application's replies to ztunnel
	markMask  = 0xfff
)

// Ambient returns the redirection to ztunnel, which runs elsewhere but listens inside the pod.
func Ambient(plan capture.AmbientPlan) Redirection {
	// ztunnel dials the application from the client's address. Left alone, the replies would leave
	// the pod for that address; marked, they take the return route back to ztunnel.
	var tag, restore rules
	tag.add("remember ztunnel's connections", fromZtunnel(), nft.SetConnectionMark(replyMark, markMask))
	restore.add("replies go back to ztunnel", nft.ConnectionMark(replyMark, markMask), nft.RestoreMark())

	chains := []nft.Chain{
		{Name: "arriving", Hook: nft.ArrivingNAT, Rules: ambientArriving(plan)},
		{Name: "leaving", Hook: nft.LeavingNAT, Rules: ambientLeaving(plan)},
		{Name: "arriving-mark", Hook: nft.ArrivingMangle, Rules: tag},
		{Name: "leaving-mark", Hook: nft.LeavingMangle, Rules: restore},
	}
	if plan.DNS {
		chains = append(chains, upstreamDNSChains(fromZtunnel())...)
	}
	return Redirection{table: nft.Table{Name: "fairway-ambient", Chains: chains}, routing: returnRoutes{}}
}

func fromZtunnel() nft.Term { return nft.Mark(proxyMark, markMask) }

var probeSources = []string{capture.ProbeSourceV4, capture.ProbeSourceV6}

func ambientArriving(plan capture.AmbientPlan) (r rules) {
	for _, name := range plan.VirtualInterfaces {
		r.add("a nested machine's traffic is outbound", nft.ArrivingBy(name), nft.TCP(), nft.Redirect(capture.OutboundPort))
	}
	if plan.BypassInbound {
		return r
	}
	for _, source := range probeSources {
		r.add("the kubelet's probes", nft.From(host(source)), nft.Accept())
	}
	r.add("ztunnel's own traffic", fromZtunnel(), nft.Accept())
	r.add("the tunnel is dialled directly", nft.TCP(), nft.ToPort(capture.TunnelPort), nft.Accept())
	for _, localhost := range localhosts {
		r.add("inbound capture", nft.Not(nft.To(localhost)), nft.TCP(), nft.Redirect(capture.InboundPort))
	}
	return r
}

func ambientLeaving(plan capture.AmbientPlan) (r rules) {
	for _, source := range probeSources {
		r.add("replies to the kubelet's probes", nft.To(host(source)), nft.Accept())
	}
	r.add("ztunnel's own traffic", fromZtunnel(), nft.Accept())
	if plan.DNS {
		r.add("DNS capture", nft.Not(nft.LeavingBy(loopback)), nft.UDP(), nft.ToPort(dnsPort), nft.Redirect(capture.DNSPort))
		for _, localhost := range localhosts {
			r.add("DNS capture", nft.Not(nft.To(localhost)), nft.TCP(), nft.ToPort(dnsPort), nft.Redirect(capture.DNSPort))
		}
	}
	r.add("replies to ztunnel", nft.Mark(replyMark, markMask), nft.Accept())
	r.add("traffic within the pod", nft.LeavingBy(loopback), nft.Accept())
	r.add("outbound capture", nft.TCP(), nft.Redirect(capture.OutboundPort))
	return r
}
