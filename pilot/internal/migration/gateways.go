package migration

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/difference"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

func (o object) isGateway() bool { return o.group == gatewayGroup && o.plural == "gateways" }

// controllerOf returns the controller of a Gateway's class. istiod knows its own classes without their objects.
func (c *Cluster) controllerOf(gateway object) gatewayv1.GatewayController {
	var fields struct {
		Spec struct {
			GatewayClassName string
			ControllerName   gatewayv1.GatewayController
		}
	}
	_ = json.Unmarshal(gateway.json, &fields) // the API server has checked both
	class := fields.Spec.GatewayClassName
	for _, o := range c.objects {
		if o.group == gatewayGroup && o.plural == "gatewayclasses" && o.ref.Name == class {
			_ = json.Unmarshal(o.json, &fields)
			return fields.Spec.ControllerName
		}
	}
	return gatewaystate.Classes[class]
}

// istiodGateways are those of the Gateway API that Fairway can take from istiod, and that no label has given to it.
func (c *Cluster) istiodGateways() (gateways []object) {
	if len(c.istiods) == 0 {
		return nil
	}
	for _, o := range c.objects {
		if !o.isGateway() || !gatewaystate.IsIstios(c.controllerOf(o)) {
			continue
		}
		if owner := cmp.Or(o.revision, c.namespaces[o.ref.Namespace][revisionLabel]); !c.fairwayAnswers(owner) || c.istiodAnswers(owner) {
			gateways = append(gateways, o)
		}
	}
	return gateways
}

func (f *finder) gateways() {
	unmoved := f.istiodGateways()
	for _, o := range unmoved {
		f.add(difference.Row{
			ID: "gateway", Case: "A Gateway has one of Istio's classes", Carried: true, Istiod: "deploys it",
			Fairway: "replaces its pods once it or its namespace is labelled for Fairway's revision", Remedy: followSteps,
		}, o.ref)
	}
	for _, o := range f.objects {
		if !o.isGateway() {
			continue
		}
		if controller := f.controllerOf(o); strings.HasPrefix(string(controller), "istio.io/") && !gatewaystate.IsIstios(controller) {
			f.add(difference.Row{
				ID: "gateway-class", Case: "A Gateway's class has the controller `" + string(controller) + "`",
				Istiod: "acts on it", Fairway: "does not implement that controller", Remedy: "see whether the mesh depends on it",
			}, o.ref)
		}
	}
	// A label does not show that Fairway has taken over, so the Deployments count too.
	for _, w := range f.workloads {
		if !w.ofGateway || !w.ownsIstioProxy() || slices.ContainsFunc(unmoved, w.runsGateway) {
			continue
		}
		f.add(difference.Row{
			ID: "gateway", Case: "A Gateway still runs the proxy that an istiod deployed", Security: true,
			Istiod: "configures it: without istiod it gets no new policy, and its certificate runs out", Fairway: "has not replaced it",
			Remedy: "label the Gateway `istio.io/rev` with Fairway's revision; if it has that label, see its status and Fairway's log",
		}, w.ref)
	}
}

func (w *workload) runsGateway(o object) bool {
	return w.ref.Namespace == o.ref.Namespace && w.template.Labels[gatewaystate.NameLabel] == o.ref.Name
}
