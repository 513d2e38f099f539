package inject

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/agent"
)

// All but the last have Istio's names, which admission policies may list.
const (
	folderVolume = "istio-envoy"
	tokenVolume  = "istio-token"
	rootVolume   = "istiod-ca-cert"
	labelsVolume = "istio-podinfo"
	agentVolume  = "fairway-agent"
)

const (
	tokenAudience = "istio-ca"
	tokenSeconds  = 12 * 60 * 60
)

func agentMounts() []corev1.VolumeMount {
	return []corev1.VolumeMount{
		{Name: folderVolume, MountPath: agent.Dir},
		{Name: tokenVolume, MountPath: path.Dir(agent.TokenFile), ReadOnly: true},
		{Name: rootVolume, MountPath: path.Dir(agent.RootFile), ReadOnly: true},
		{Name: labelsVolume, MountPath: path.Dir(agent.LabelsFile), ReadOnly: true},
	}
}

// volumes returns those to add. One that the pod already has by that name takes the place of ours.
func (in *injection) volumes() []corev1.Volume {
	volumes := []corev1.Volume{
		// In memory, as it may hold a private key.
		{Name: folderVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}},
		{Name: tokenVolume, VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
			Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{
				Audience: tokenAudience, ExpirationSeconds: new(int64(tokenSeconds)), Path: path.Base(agent.TokenFile),
			}}},
		}}},
		{Name: rootVolume, VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{
			LocalObjectReference: corev1.LocalObjectReference{Name: in.RootConfigMap},
		}}},
		{Name: labelsVolume, VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{
			Items: []corev1.DownwardAPIVolumeFile{{Path: path.Base(agent.LabelsFile), FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.labels"}}},
		}}},
	}
	if !in.proxyless {
		volumes = append(volumes, corev1.Volume{Name: agentVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	}
	return slices.DeleteFunc(append(volumes, in.ownVolumes...), func(added corev1.Volume) bool {
		return slices.ContainsFunc(in.spec.Volumes, func(own corev1.Volume) bool { return own.Name == added.Name })
	})
}
