package registry

import "cmp"

// A Waypoint names the Gateway whose proxies are to take an object's traffic. The zero Waypoint leaves
// the choice to the object's namespace.
type Waypoint struct{ Namespace, Name string }

// noWaypoint is the choice of an object that opts out of its namespace's.
const noWaypoint = "none"

// Named reports whether there is to be a waypoint.
func (w Waypoint) Named() bool { return w.Name != "" && w.Name != noWaypoint }

// String returns "namespace/name".
func (w Waypoint) String() string { return w.Namespace + "/" + w.Name }

// Waypoint returns the choice that Istio's labels make for an object of a namespace. The pods and the
// Service of a Gateway, such as a waypoint's own, never follow their namespace.
func (l Labels) Waypoint(namespace string) Waypoint {
	name := l["istio.io/use-waypoint"]
	switch {
	case name == noWaypoint, name == "" && l["gateway.networking.k8s.io/gateway-name"] != "":
		return Waypoint{Name: noWaypoint}
	case name == "":
		return Waypoint{}
	}
	return Waypoint{cmp.Or(l["istio.io/use-waypoint-namespace"], namespace), name}
}
