package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fairway-mesh/fairway/pilot/internal/gatewaystate"
)

// statusInterval is the least time between two writes of one object's status. Whatever changes
// meanwhile, such as the count of a Gateway's routes, goes into one write.
const statusInterval = time.Second

// statusContent is equal for two writes of the same thing.
type statusContent struct {
	desired        *gatewaystate.Desired
	infrastructure string
}

func (t *term) writeStatus(ctx context.Context, o *object, wanted *Wanted, desired *gatewaystate.Desired, infrastructure infrastructureState) error {
	key, content := desired.Object, statusContent{desired, infrastructure.String()}
	next := merge{wanted, desired, metav1.Now()}.status(o.status, infrastructure)
	if next.equal(o.status) {
		t.statusDamper.Holds(key, content)
		return nil
	}
	if delay := max(time.Until(t.written.get(key).Add(statusInterval)), t.statusDamper.Delay(key, content)); delay > 0 {
		t.queue.AddAfter(key, delay)
		return nil
	}
	patch, err := statusPatch(o, next)
	if err != nil {
		return err
	}
	// Only the metadata comes back, which spares decoding a large route again.
	written, err := t.config.Metadata.Resource(t.kinds[key.Kind].served()).Namespace(o.Namespace).
		Patch(ctx, o.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return fmt.Errorf("writing the status of %s: %w", key, err)
	}
	if written.ResourceVersion == o.ResourceVersion {
		return nil // an older CRD has no place for what differs
	}
	t.written.set(key, time.Now())
	t.reporter.Writes.Inc()
	if t.statusDamper.Wrote(key, content) {
		t.warnContested(key.String())
	}
	return nil
}

// statusPatch returns a patch that fails if the object has changed since it was read.
func statusPatch(o *object, next status) ([]byte, error) {
	type document struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Status   status            `json:"status"`
	}
	before, err := json.Marshal(document{Status: o.status})
	if err != nil {
		return nil, err
	}
	after, err := json.Marshal(document{metav1.ObjectMeta{ResourceVersion: o.ResourceVersion}, next})
	if err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(before, after)
}

func (t *term) warnContested(object string) {
	t.reporter.Logger.Warn("something keeps overwriting what Fairway writes, so repairs there are slowed",
		"object", object, "remedy", "find the other writer in the object's managedFields, and stop it")
}
