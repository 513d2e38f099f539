package status

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// The conditions that the kinds have in common. When one is true, its type is also its reason.
const (
	accepted     = "Accepted"
	programmed   = "Programmed"
	resolvedRefs = "ResolvedRefs"
	// served is Fairway's own. It is false for what is accepted but not served as written, and absent otherwise.
	served = "fairway.io/Served"
)

// A verdict is what is found about one object, either for its status or for its check.
type verdict struct {
	*gatewaystate.Desired
	c     *incr.Ctx
	s     *configstore.Store
	check *configstore.Checker // nil for the status

	review gatewayapi.Review
}

// answerFor notes that the object is Fairway's concern, and so are the problems that it has by itself.
func (v *verdict) answerFor(review gatewayapi.Review) {
	v.review = review
	if v.check != nil {
		review.ReportWithheld(v.check)
	}
}

// report takes faults that may be nil.
func (v *verdict) report(faults ...*gatewayapi.Fault) {
	for _, fault := range faults {
		if v.check != nil && fault != nil && !fault.Pending() && !slices.Contains(v.review.Problems, fault.Problem) {
			v.check.Report(fault.Problem)
		}
	}
}

// warn reports what no status can show.
func (v *verdict) warn(field, value, reason, remedy string) {
	if v.check != nil {
		v.check.Warn(field, value, reason, remedy)
	}
}

// condition returns one that is true unless there is a fault, and reports the faults.
func (v *verdict) condition(conditionType string, faults ...*gatewayapi.Fault) metav1.Condition {
	v.report(faults...)
	return conditionOf(conditionType, gatewayapi.Worst(faults...))
}

func conditionOf(conditionType string, fault *gatewayapi.Fault) metav1.Condition {
	if fault == nil {
		return metav1.Condition{Type: conditionType, Status: metav1.ConditionTrue, Reason: conditionType}
	}
	condition := metav1.Condition{Type: conditionType, Status: metav1.ConditionFalse, Reason: fault.Code, Message: fault.String()}
	if fault.Pending() {
		condition.Status = metav1.ConditionUnknown
	}
	return condition
}

// appendServed adds that condition if there is a fault, and reports the faults.
func (v *verdict) appendServed(conditions []metav1.Condition, faults ...*gatewayapi.Fault) []metav1.Condition {
	if condition := v.condition(served, faults...); condition.Status == metav1.ConditionFalse {
		return append(conditions, condition)
	}
	return conditions
}

// flag returns a condition that is present only while it is true.
func flag[T, R ~string](conditionType T, reason R, message string) metav1.Condition {
	return metav1.Condition{Type: string(conditionType), Status: metav1.ConditionTrue, Reason: string(reason), Message: message}
}

// recoded returns a fault under the reason that another condition gives for it. It may be nil or pending.
func recoded[Code ~string](fault *gatewayapi.Fault, code Code) *gatewayapi.Fault {
	if fault == nil || fault.Pending() {
		return fault
	}
	return &gatewayapi.Fault{Code: string(code), Problem: fault.Problem}
}
