{{- /* What would break running pods is refused before anything is applied. `helm template` cannot look, and refuses nothing. */}}
{{- $name := include "fairway.name" . }}
{{- $revision := include "fairway.revision" . }}
{{- $configurations := (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "").items }}

{{- /* The names that this release has had so far, and those that anybody will have afterwards. */}}
{{- $before := list }}
{{- $tookFrom := "" }}
{{- $after := include "fairway.runsControlPlane" . | empty | ternary (list) (include "fairway.answersTo" . | fromJsonArray) }}
{{- range $configurations }}
{{- $annotations := .metadata.annotations | default dict }}
{{- $names := include "fairway.namesOf" . | fromJsonArray }}
{{- if not (and (eq (get $annotations "meta.helm.sh/release-name") $.Release.Name) (eq (get $annotations "meta.helm.sh/release-namespace") $.Release.Namespace)) }}
{{- $after = concat $after $names }}
{{- else if ne .metadata.name $name }}
{{- /* As a subchart, this shares its release with other programs' webhooks. */}}
{{- $service := .metadata.name }}
{{- range .webhooks }}
{{- if hasSuffix ".inject.fairway.svc" .name }}
{{- fail (printf "a release cannot change its revision, since its running sidecars connect to the Service %s. Install another release with the new revision, or add the name to revisionTags. See docs/revisions.md" $service) }}
{{- end }}
{{- end }}
{{- else }}
{{- /* A release from before revisions injected a pod that asked for it under any such label. */}}
{{- $before = $names | default (list "*") }}
{{- $tookFrom = get $annotations "fairway.io/takes-tags-from" }}
{{- end }}
{{- end }}
{{- if has "*" $before | or (ne (len (concat $after $before | uniq)) (len (uniq $after))) }}
{{- $stranded := "%s is labelled for %q, which no control plane would answer to after this upgrade, so its next pods would start without a sidecar. Relabel it, or first give the name to a revision with revisionTags. See docs/revisions.md" }}
{{- $revisionOf := dict }}
{{- range (lookup "v1" "Namespace" "" "").items }}
{{- $labels := .metadata.labels | default dict }}
{{- $asked := hasKey $labels "istio-injection" | ternary (eq (get $labels "istio-injection") "enabled" | ternary "default" "") (get $labels "istio.io/rev") }}
{{- $excluded := has .metadata.name ($.Values.excludeNamespaces | default list) }}
{{- $injected := or (has $asked $before) (and (has "*" $before) (hasKey $labels "istio-injection")) }}
{{- if and $asked $injected (not $excluded) (not (has $asked $after)) }}
{{- fail (printf $stranded (print "namespace " .metadata.name) $asked) }}
{{- end }}
{{- if not (or $excluded (hasKey $labels "istio-injection")) }}
{{- $_ := set $revisionOf .metadata.name (get $labels "istio.io/rev") }}
{{- end }}
{{- end }}

{{- /* In a namespace without istio-injection, a pod's own labels count, though its istio.io/rev yields to the namespace's. */}}
{{- range $kind, $version := dict "Deployment" "apps/v1" "StatefulSet" "apps/v1" "DaemonSet" "apps/v1" "CronJob" "batch/v1" }}
{{- range (lookup $version $kind "" "").items }}
{{- $labels := dig "jobTemplate" "spec" .spec .spec | dig "template" "metadata" "labels" (dict) }}
{{- $inject := get $labels "sidecar.istio.io/inject" }}
{{- $asked := get $revisionOf .metadata.namespace | default (get $labels "istio.io/rev") | default (eq $inject "true" | ternary "default" "") }}
{{- $injected := and (hasKey $revisionOf .metadata.namespace) (ne $inject "false") (or (has $asked $before) (and (has "*" $before) (eq $inject "true"))) }}
{{- if and $injected (not (has $asked $after)) }}
{{- fail (printf $stranded (printf "the pod template of %s %s/%s" $kind .metadata.namespace .metadata.name) $asked) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- if include "fairway.runsControlPlane" . }}
{{- $own := include "fairway.injectors" . | fromJson }}

{{- range $other := $configurations }}
{{- $theirs := dig "metadata" "labels" "istio.io/rev" "" $other }}
{{- /* takeTagsFrom outlasts its move with --reuse-values, so only the upgrade that sets it may add a name of the other's. */}}
{{- $taking := and $theirs (eq $theirs ($.Values.takeTagsFrom | default "")) }}
{{- $giving := eq $revision (dig "metadata" "annotations" "fairway.io/takes-tags-from" "" $other) }}
{{- $adds := false }}
{{- range include "fairway.namesOf" $other | fromJsonArray }}
{{- $adds = or $adds (and (has . (include "fairway.answersTo" $ | fromJsonArray)) (not (has . $before))) }}
{{- end }}
{{- $handingOver := $adds | ternary (and $taking (ne $theirs $tookFrom)) (or $taking $giving) }}
{{- range $hook := ternary (list) $other.webhooks (eq $other.metadata.name $name) }}
{{- $fairway := hasSuffix ".inject.fairway.svc" $hook.name }}
{{- if or $fairway (hasSuffix "sidecar-injector.istio.io" $hook.name) }}

{{- /* Two Fairways may share a tag while it moves: the second to see a pod leaves it as it is. An istiod would not, so it must be stopped. */}}
{{- $shares := and $handingOver (or $fairway (not (include "fairway.hasPods" $hook.clientConfig.service))) }}
{{- range empty $shares | ternary $own (dict) }}
{{- if and (include "fairway.intersects" (list .namespace $hook.namespaceSelector)) (include "fairway.intersects" (list .pod $hook.objectSelector)) }}
{{- $remedy := "Give this release names of its own: --set revision=NAME, and no tag that the other has. Then move namespaces with the label istio.io/rev=NAME. If that istiod is gone, delete its webhook configuration" }}
{{- if and $taking (not $handingOver) }}
{{- $remedy = printf "takeTagsFrom=%s is left from an earlier move. To move another name, first upgrade with --set takeTagsFrom= alone" $theirs }}
{{- else if and (not $fairway) $handingOver }}
{{- $remedy = "That istiod still has pods: scale it to zero, and wait until they are gone" }}
{{- else if and (not $fairway) $before }}
{{- $remedy = printf "Take from revisionTags the names that the istiod has or, to move them here, stop it and add --set takeTagsFrom=%s. To run beside it without such names, install another release with --set revision=NAME" $theirs }}
{{- else if and $fairway $theirs }}
{{- $remedy = printf "Give this release a revision and tags of its own or, to move a tag here, add --set takeTagsFrom=%s" $theirs }}
{{- else if $fairway }}
{{- $remedy = "That Fairway is from before revisions: upgrade it in place first" }}
{{- end }}
{{- fail (printf "this release would inject the same pods as the webhook %s of MutatingWebhookConfiguration %s. %s. See docs/revisions.md" $hook.name $other.metadata.name $remedy) }}
{{- end }}
{{- end }}

{{- /* With another root, or one that it makes for lack of any, its sidecars and the other's would refuse each other. */}}
{{- $namespace := dig "clientConfig" "service" "namespace" "" $hook }}
{{- $published := and $.Release.IsInstall $namespace (lookup "v1" "ConfigMap" $namespace $.Values.rootCertConfigMap) }}
{{- if $published }}
{{- $ca := (or (lookup "v1" "Secret" $.Release.Namespace "cacerts") (lookup "v1" "Secret" $.Release.Namespace "istio-ca-secret")).data | default dict }}
{{- $root := coalesce (get $ca "root-cert.pem") (get $ca "ca.crt") (get $ca "ca-cert.pem") (get $ca "tls.crt") | default "" | b64dec }}
{{- /* A certificate's first line holds its serial number. */}}
{{- $line := regexFind "[A-Za-z0-9+/]{64}" $root }}
{{- if not (and $ca (or (eq $namespace $.Release.Namespace) (and $line (contains $line (dig "data" "root-cert.pem" "" $published))))) }}
{{- fail (printf "this release would have a root of its own beside the control plane in namespace %s, since namespace %s has no Secret cacerts or istio-ca-secret with that one's root. To share a root, install where that control plane's Secret is, or copy its CA into the Secret cacerts. For a separate mesh, set another rootCertConfigMap. See docs/revisions.md" $namespace $.Release.Namespace) }}
{{- end }}
{{- end }}

{{- end }}
{{- end }}
{{- end }}

{{- /* A release from before revisions applied these kinds whatever their label. */}}
{{- range $configurations }}
{{- if and (eq .metadata.name $name) (not (dig "metadata" "labels" "istio.io/rev" "" .)) }}
{{- range $kind, $crd := dict "AuthorizationPolicy" "authorizationpolicies.security.istio.io" "PeerAuthentication" "peerauthentications.security.istio.io" "Sidecar" "sidecars.networking.istio.io" "VirtualService" "virtualservices.networking.istio.io" "DestinationRule" "destinationrules.networking.istio.io" "ServiceEntry" "serviceentries.networking.istio.io" "WorkloadEntry" "workloadentries.networking.istio.io" }}
{{- if lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd }}
{{- range (lookup (print (splitn "." 2 $crd)._1 "/v1beta1") $kind "" "").items }}
{{- $label := dig "metadata" "labels" "istio.io/rev" "" . }}
{{- if and $label (not (has $label (include "fairway.answersTo" $ | fromJsonArray))) }}
{{- fail (printf "%s %s/%s has the label istio.io/rev=%s, so this upgrade would stop applying it. Remove the label, or add the name to revisionTags. See docs/revisions.md" $kind .metadata.namespace .metadata.name $label) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
