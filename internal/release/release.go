// Package release names what is shipped together. A test keeps the chart's defaults equal to it.
package release

// Version is the version of the programs, their images and the chart.
const Version = "0.2.0"

// The default images. The project's own are on localhost, so that a node that
// lacks one cannot pull a stranger's.
const (
	ControlPlaneImage = "localhost/fairway:" + Version
	NodeAgentImage    = "localhost/fairway-node:" + Version
	EnvoyImage        = "envoyproxy/envoy:distroless-v1.40.2"
)
