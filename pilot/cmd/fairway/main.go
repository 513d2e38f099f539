// Fairway is the control plane, the sidecar agent and the tools around them.
package main

import "github.com/fairway-mesh/fairway/pilot"

func main() { pilot.Main() }
