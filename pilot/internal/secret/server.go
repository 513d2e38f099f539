package secret

import "github.com/fairway-mesh/fairway/pilot/internal/gateway"

// Server is what a gateway's server gets from the control plane.
type Server struct {
	Pairs []Ref
	Roots Ref // zero unless it has client CAs
}

// OfServer returns the secrets of a server.
func OfServer(server gateway.Server) (s Server) {
	if !server.Protocol.Terminates() {
		return s
	}
	for name := range server.TLS.Certificates.All() {
		if server.API == gateway.Istio {
			s.Pairs = append(s.Pairs, istioPair(name.Name))
		} else {
			s.Pairs = append(s.Pairs, Pair(name))
		}
	}
	switch authorities := server.TLS.ClientCAs.Slice(); {
	case len(authorities) == 0:
	case server.API == gateway.Istio:
		s.Roots = istioRoots(authorities[0].Name)
	default:
		s.Roots = Roots(authorities)
	}
	return s
}

// Refs returns them all.
func (s Server) Refs() []Ref { return append(Client{Roots: s.Roots}.Refs(), s.Pairs...) }
