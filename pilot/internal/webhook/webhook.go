// Package webhook answers the API server's admission reviews: it injects pods, and refuses Istio
// objects that the control plane would leave out and a mesh config that it could not start with.
// The handlers never call the cluster. The mesh's other objects can add warnings or adjust a sidecar.
package webhook

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/pilot/internal/config/proxyconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/inject"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

// maxReview leaves room for an update's two objects, each of the API server's largest size.
const maxReview = 8 << 20

// Config sets up the handlers.
type Config struct {
	Injection    inject.Settings
	Kinds        []kinds.Kind               // to validate; objects of other kinds are admitted
	Preview      Preview                    // may be nil
	ProxyConfig  func() proxyconfig.Catalog // may be nil
	MeshDefaults *meshconfig.Config         // that a mesh config is laid over

	Logger     *slog.Logger
	Registerer prometheus.Registerer
}

// A verdict is an admitter's answer, if it has no objection.
type verdict struct {
	patch    inject.Patch
	warnings []string
}

// An admitter's error is the reason to refuse, in words for the object's author.
type admitter func(*admissionv1.AdmissionRequest) (verdict, error)

// NewHandler serves /inject, /validate and /validate-mesh.
func NewHandler(config Config) http.Handler {
	reviews := promauto.With(config.Registerer).NewCounterVec(prometheus.CounterOpts{
		Name: "fairway_webhook_reviews_total",
		Help: "Admission reviews, by webhook and by whether the object was allowed, patched or refused.",
	}, []string{"webhook", "result"})
	routes := http.NewServeMux()
	for name, admit := range map[string]admitter{
		"inject":        injector(config.Injection, config.ProxyConfig),
		"validate":      validator(config.Kinds, config.Preview),
		"validate-mesh": meshValidator(config.MeshDefaults),
	} {
		routes.Handle("POST /"+name, reviewer{
			admit:   admit,
			reviews: reviews.MustCurryWith(prometheus.Labels{"webhook": name}),
			logger:  config.Logger.With("webhook", name),
		})
	}
	return routes
}

type reviewer struct {
	admit   admitter
	reviews *prometheus.CounterVec
	logger  *slog.Logger
}

func (r reviewer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxReview))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("the review is larger than the limit of %d MiB", maxReview>>20), http.StatusRequestEntityTooLarge)
		return
	}
	var review admissionv1.AdmissionReview
	if err != nil || json.Unmarshal(body, &review) != nil || review.Request == nil {
		http.Error(w, "the body must be an AdmissionReview with a request", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	answer := admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: r.respond(review.Request)}
	_ = json.NewEncoder(w).Encode(answer) // the API server reports a lost answer
}

func (r reviewer) respond(request *admissionv1.AdmissionRequest) *admissionv1.AdmissionResponse {
	verdict, err := r.admit(request)
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: err == nil, Warnings: verdict.warnings}
	result := "allowed"
	switch {
	case err != nil:
		result = "refused"
		response.Result = &metav1.Status{Code: http.StatusBadRequest, Reason: metav1.StatusReasonBadRequest, Message: err.Error()}
		r.logger.Info("object refused", "kind", request.Kind.Kind, "namespace", request.Namespace, "name", request.Name, "reason", err)
	case len(verdict.patch) > 0:
		result = "patched"
		response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		response.Patch, _ = json.Marshal(verdict.patch) // its values are JSON already
	}
	r.reviews.WithLabelValues(result).Inc()
	return response
}
