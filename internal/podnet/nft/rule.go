package nft

import (
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// register is the only one that rules need: each term loads a value and uses it at once.
const register = 1

// A Term is one condition or action of a rule.
type Term []expr.Any

// A Rule is a list of conditions followed by an action.
type Rule struct {
	purpose string
	exprs   []expr.Any
}

// NewRule joins terms into a rule. `nft list ruleset` shows the purpose beside it.
func NewRule(purpose string, terms ...Term) Rule {
	return Rule{purpose: purpose, exprs: slices.Concat(terms...)}
}

// Not negates a condition's last comparison. What guards it still has to hold, so that
// Not(To(anIPv4Range)) matches IPv4 packets only.
func Not(condition Term) Term {
	last := len(condition) - 1
	return append(slices.Clone(condition[:last]),
		&expr.Cmp{Op: expr.CmpOpNeq, Register: register, Data: condition[last].(*expr.Cmp).Data})
}

// TCP matches TCP packets.
func TCP() Term { return meta(expr.MetaKeyL4PROTO, []byte{unix.IPPROTO_TCP}) }

// UDP matches UDP packets.
func UDP() Term { return meta(expr.MetaKeyL4PROTO, []byte{unix.IPPROTO_UDP}) }

// FromPort matches a source port. It follows [TCP] or [UDP].
func FromPort(port uint16) Term { return portAt(0, port) }

// ToPort matches a destination port. It follows [TCP] or [UDP].
func ToPort(port uint16) Term { return portAt(2, port) }

// From matches source addresses.
func From(prefix netip.Prefix) Term {
	family := familyOf(prefix.Addr())
	return family.within(family.sourceOffset, prefix)
}

// To matches destination addresses.
func To(prefix netip.Prefix) Term {
	family := familyOf(prefix.Addr())
	return family.within(family.destinationOffset, prefix)
}

// ToMemberOf matches the destination addresses in a set of the same table.
func ToMemberOf(set AddressSet) Term {
	family := set.family()
	return append(family.load(family.destinationOffset), &expr.Lookup{SourceRegister: register, SetName: set.Name})
}

// ArrivingBy matches an input interface. As in iptables, a final "+" matches any suffix.
func ArrivingBy(name string) Term { return meta(expr.MetaKeyIIFNAME, interfaceName(name)) }

// LeavingBy matches an output interface. As in iptables, a final "+" matches any suffix.
func LeavingBy(name string) Term { return meta(expr.MetaKeyOIFNAME, interfaceName(name)) }

// User matches the packets of a user's local sockets.
func User(uid uint32) Term { return meta(expr.MetaKeySKUID, native(uid)) }

// Group matches the packets of a group's local sockets.
func Group(gid uint32) Term { return meta(expr.MetaKeySKGID, native(gid)) }

// Mark matches the bits of a packet's mark that are under a mask.
func Mark(value, mask uint32) Term {
	return Term{&expr.Meta{Key: expr.MetaKeyMARK, Register: register}, and(native(mask)), equals(native(value))}
}

// ConnectionMark matches the bits of a connection's mark that are under a mask.
func ConnectionMark(value, mask uint32) Term {
	return Term{&expr.Ct{Key: expr.CtKeyMARK, Register: register}, and(native(mask)), equals(native(value))}
}

// OriginalDestination matches connections whose destination no rule has translated.
func OriginalDestination() Term {
	const translated = 1 << 5 // IPS_DST_NAT
	return Term{&expr.Ct{Key: expr.CtKeySTATUS, Register: register}, and(native(translated)), equals(native(0))}
}

// Accept ends the chain and leaves the packet as it is.
func Accept() Term { return Term{&expr.Verdict{Kind: expr.VerdictAccept}} }

// Goto continues in another chain and does not come back.
func Goto(chain string) Term { return Term{&expr.Verdict{Kind: expr.VerdictGoto, Chain: chain}} }

// Redirect sends a connection to a local port. It follows [TCP] or [UDP].
func Redirect(port uint16) Term {
	return Term{constant(binary.BigEndian.AppendUint16(nil, port)), &expr.Redir{RegisterProtoMin: register}}
}

// SetSource translates a connection's source address.
func SetSource(addr netip.Addr) Term {
	return Term{
		constant(addr.AsSlice()),
		&expr.NAT{Type: expr.NATTypeSourceNAT, Family: uint32(familyOf(addr).protocol), RegAddrMin: register},
	}
}

// SetConnectionMark sets the bits of a connection's mark that are under a mask.
func SetConnectionMark(value, mask uint32) Term {
	return Term{
		&expr.Ct{Key: expr.CtKeyMARK, Register: register},
		&expr.Bitwise{SourceRegister: register, DestRegister: register, Len: 4, Mask: native(^mask), Xor: native(value)},
		&expr.Ct{Key: expr.CtKeyMARK, Register: register, SourceRegister: true},
	}
}

// RestoreMark copies the connection's mark to the packet.
func RestoreMark() Term {
	return Term{
		&expr.Ct{Key: expr.CtKeyMARK, Register: register},
		&expr.Meta{Key: expr.MetaKeyMARK, Register: register, SourceRegister: true},
	}
}

// SetZone tracks a packet's connection apart from those of other zones.
func SetZone(zone uint16) Term {
	return Term{
		constant(binary.NativeEndian.AppendUint16(nil, zone)),
		&expr.Ct{Key: expr.CtKeyZONE, Register: register, SourceRegister: true},
	}
}

// A family says where an IP version keeps its addresses.
type family struct {
	protocol                              byte
	size, sourceOffset, destinationOffset uint32
}

var (
	ipv4 = family{protocol: unix.NFPROTO_IPV4, size: net.IPv4len, sourceOffset: 12, destinationOffset: 16}
	ipv6 = family{protocol: unix.NFPROTO_IPV6, size: net.IPv6len, sourceOffset: 8, destinationOffset: 24}
)

func familyOf(addr netip.Addr) family {
	if addr.Is4() {
		return ipv4
	}
	return ipv6
}

func (f family) load(offset uint32) Term {
	return append(meta(expr.MetaKeyNFPROTO, []byte{f.protocol}),
		&expr.Payload{DestRegister: register, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: f.size})
}

func (f family) within(offset uint32, prefix netip.Prefix) Term {
	term := f.load(offset)
	if !prefix.IsSingleIP() {
		term = append(term, and(net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen())))
	}
	return append(term, equals(prefix.Masked().Addr().AsSlice()))
}

func portAt(offset uint32, port uint16) Term {
	return Term{
		&expr.Payload{DestRegister: register, Base: expr.PayloadBaseTransportHeader, Offset: offset, Len: 2},
		equals(binary.BigEndian.AppendUint16(nil, port)),
	}
}

func meta(key expr.MetaKey, value []byte) Term {
	return Term{&expr.Meta{Key: key, Register: register}, equals(value)}
}

func equals(value []byte) expr.Any {
	return &expr.Cmp{Op: expr.CmpOpEq, Register: register, Data: value}
}

func and(mask []byte) expr.Any {
	return &expr.Bitwise{
		SourceRegister: register, DestRegister: register,
		Len: uint32(len(mask)), Mask: mask, Xor: make([]byte, len(mask)),
	}
}

func constant(value []byte) expr.Any { return &expr.Immediate{Register: register, Data: value} }

func native(value uint32) []byte { return binary.NativeEndian.AppendUint32(nil, value) }

func interfaceName(name string) []byte {
	if prefix, wildcard := strings.CutSuffix(name, "+"); wildcard {
		return []byte(prefix)
	}
	padded := make([]byte, unix.IFNAMSIZ)
	copy(padded, name)
	return padded
}
