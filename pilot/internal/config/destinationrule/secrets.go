package destinationrule

import (
	"cmp"
	"iter"

	networking "istio.io/api/networking/v1alpha3"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/validate"
	"github.com/fairway-mesh/fairway/pilot/internal/configstore"
	"github.com/fairway-mesh/fairway/pilot/internal/secret"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/aggregate"
)

func checkSecretNames(f validate.Field, tls *networking.ClientTLSSettings) {
	if tls.Mode == networking.ClientTLSSettings_MUTUAL {
		tls.CredentialName = f.At("credentialName").KeySecretName(tls.CredentialName)
	} else {
		tls.CredentialName = f.At("credentialName").SecretName(tls.CredentialName)
	}
	tls.CaCertCredentialName = f.At("caCertCredentialName").SecretName(tls.CaCertCredentialName)
	originates := tls.Mode == networking.ClientTLSSettings_SIMPLE || tls.Mode == networking.ClientTLSSettings_MUTUAL
	switch {
	case !originates && tls.CredentialName+tls.CaCertCredentialName != "":
		f.At("mode").Warn(tls.Mode.String(), "uses no Secret, so the one that is named has no effect", "use SIMPLE or MUTUAL")
	case tls.CredentialName != "" && tls.ClientCertificate+tls.PrivateKey+tls.CaCertificates != "":
		f.At("credentialName").ClashesWith("clientCertificate, privateKey or caCertificates")
	case tls.CaCertCredentialName != "" && tls.CaCertificates != "":
		f.At("caCertCredentialName").ClashesWith("caCertificates")
	}
}

// secretsOf yields each secret that a rule names, after the path of the settings that name it.
func secretsOf(spec Spec) iter.Seq2[string, secret.Ref] {
	return func(yield func(string, secret.Ref) bool) {
		for field, settings := range allSettings(spec) {
			for _, ref := range secret.OfClient(settings.GetTls()).Refs() {
				if !yield(field+".tls", ref) {
					return
				}
			}
		}
	}
}

// secretsAttachment attaches a rule to the sidecars that it gives secrets to.
func secretsAttachment(spec Spec) configstore.Attachment {
	if selector := spec.GetWorkloadSelector().GetMatchLabels(); len(selector) > 0 {
		for range secretsOf(spec) {
			return configstore.Attachment{Selector: selector}
		}
	}
	return configstore.Attachment{None: true}
}

// SidecarSecrets returns the secrets of the rules whose workload selector picks a sidecar.
func SidecarSecrets(c *incr.Ctx, s *configstore.Store, namespace string, labels registry.Labels) (refs []secret.Ref) {
	for _, rule := range configstore.Selecting[Spec](c, s, namespace, labels) {
		for _, ref := range secretsOf(rule.Spec) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// checkSecrets reports the secrets that cannot be had. A rule without a selector is for gateways,
// which could be anywhere, so it passes if either of the two usual namespaces has the secret.
func checkSecrets(check *configstore.Checker, rule *Object) {
	for field, ref := range secretsOf(rule.Spec) {
		fault := secret.FaultIn(check.Ctx, check.Gateways, rule.Namespace, ref)
		switch {
		case fault == "":
			checkAccounts(check, rule, field, ref)
		case len(selectorOf(rule)) > 0 || secret.FaultIn(check.Ctx, check.Gateways, check.Config.RootNamespace, ref) != "":
			check.Warn(field, "", fault+", so "+refusesConnections, "put a valid Secret in the namespace of the proxy that uses the rule")
		}
	}
}

var accounts = configstore.NewPodIndex(func(_ *incr.Ctx, _ *configstore.Store, w *aggregate.Workload) string {
	return cmp.Or(w.ServiceAccount, "default")
})

// checkAccounts reports the pods that a rule selects and that may not have one of its secrets.
func checkAccounts(check *configstore.Checker, rule *Object, field string, ref secret.Ref) {
	if len(selectorOf(rule)) == 0 {
		return
	}
	for _, account := range accounts.Matching(check.Ctx, check.Store, rule.Namespace, selectorOf(rule)).All() {
		holder := secret.Holder{Namespace: rule.Namespace, Account: account, Verified: true}
		if fault := secret.Resolve(check.Ctx, check.Gateways, holder, ref).Fault; fault != "" {
			check.Warn(field, "", fault+", so its "+refusesConnections, "give it a Role that lets it list Secrets")
		}
	}
}
