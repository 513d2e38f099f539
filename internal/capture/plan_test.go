package capture

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestParseSidecar(t *testing.T) {
	for name, c := range map[string]struct {
		annotations map[string]string
		edit        func(*SidecarPlan)
	}{
		"defaults":  {edit: func(*SidecarPlan) {}},
		"wildcards": {map[string]string{IncludeInboundPorts: " * ", IncludeOutboundIPRanges: "*", InterceptionMode: "REDIRECT"}, func(*SidecarPlan) {}},
		"empty includes capture nothing": {
			map[string]string{IncludeInboundPorts: "", IncludeOutboundIPRanges: ""},
			func(p *SidecarPlan) { p.Inbound.AllPorts, p.Outbound.AllRanges = false, false },
		},
		"spaces and blank entries": {
			map[string]string{IncludeInboundPorts: " 80, ,443,"},
			func(p *SidecarPlan) { p.Inbound.AllPorts, p.Inbound.Ports = false, []uint16{80, 443} },
		},
		"the proxy's own ports stay excluded": {
			map[string]string{ExcludeInboundPorts: "22"},
			func(p *SidecarPlan) { p.Inbound.ExcludedPorts = []uint16{22, 15020, 15021, 15090} },
		},
		"ranges are masked": {
			map[string]string{ExcludeOutboundIPRanges: "10.1.2.3/8,fd00::1/64"},
			func(p *SidecarPlan) {
				p.Outbound.ExcludedRanges = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fd00::/64")}
			},
		},
		"the newer name for virtual interfaces wins": {
			map[string]string{KubevirtInterfaces: "old0", RerouteVirtualInterfaces: "docker+"},
			func(p *SidecarPlan) { p.VirtualInterfaces = []string{"docker+"} },
		},
	} {
		want := SidecarPlan{
			UID: 1337, GID: 1337,
			Inbound:  Inbound{AllPorts: true, ExcludedPorts: []uint16{15020, 15021, 15090}},
			Outbound: Outbound{AllRanges: true, ExcludedPorts: []uint16{15020}},
		}
		c.edit(&want)
		got, err := ParseSidecar(c.annotations)
		if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Prefix{})); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestEveryBadAnnotationIsNamed(t *testing.T) {
	bad := map[string]string{
		IncludeInboundPorts:     "0",
		ExcludeInboundPorts:     "65536",
		ExcludeOutboundPorts:    "*",
		IncludeOutboundIPRanges: "10.0.0.1",
		ExcludeOutboundIPRanges: "::ffff:10.0.0.0/104",
		ExcludeInterfaces:       "a-name-of-16-chars",
		KubevirtInterfaces:      "+",
		InterceptionMode:        "TPROXY",
	}
	_, err := ParseSidecar(bad)
	for annotation, value := range bad {
		if err == nil || !strings.Contains(err.Error(), annotation+`: "`+value+`"`) {
			t.Errorf("%s=%s is not in: %v", annotation, value, err)
		}
	}
}

func TestListLengthIsLimited(t *testing.T) {
	full := strings.Repeat("80,", MaxListLength)
	if _, err := ParseSidecar(map[string]string{IncludeOutboundPorts: full}); err != nil {
		t.Error(err)
	}
	if _, err := ParseSidecar(map[string]string{IncludeOutboundPorts: full + "81"}); err == nil || !strings.Contains(err.Error(), "512 entries") {
		t.Errorf("got %v", err)
	}
}

func TestBadAmbientAnnotationCountsAsAbsent(t *testing.T) {
	plan, err := ParseAmbient(map[string]string{AmbientDNSCapture: "maybe", BypassInboundCapture: "true"}, true)
	if err == nil || !plan.DNS || !plan.BypassInbound {
		t.Errorf("got %+v, %v", plan, err)
	}
	if plan, err := ParseAmbient(map[string]string{AmbientDNSCapture: "false"}, true); err != nil || plan.DNS {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func FuzzAnnotations(f *testing.F) {
	f.Add("80, 443", "10.0.0.0/8,fd00::/8", "eth1,docker+")
	f.Add("*", "*", "")
	f.Add("-1,,+80", "fe80::1%eth0/64", "a\x00b")
	f.Fuzz(func(t *testing.T, ports, ranges, interfaces string) {
		plan, err := ParseSidecar(map[string]string{IncludeInboundPorts: ports, IncludeOutboundIPRanges: ranges, ExcludeInterfaces: interfaces})
		if _, named := errors.AsType[*AnnotationError](err); err != nil && !named {
			t.Fatalf("%v names no annotation", err)
		}
		for _, port := range plan.Inbound.Ports {
			if port == 0 {
				t.Error("port 0 was accepted")
			}
		}
		for _, prefix := range plan.Outbound.Ranges {
			if !prefix.IsValid() || prefix != prefix.Masked() {
				t.Errorf("range %v was accepted", prefix)
			}
		}
		for _, name := range plan.ExcludedInterfaces {
			if strings.TrimSuffix(name, "+") == "" || len(name) > 15 || strings.Contains(name, "\x00") {
				t.Errorf("interface %q was accepted", name)
			}
		}
	})
}
