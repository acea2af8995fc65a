{{- $rules := .Files.Get "rules.yaml" | fromYaml }}
{{- $own := .Release.Namespace -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "moorline-sync.metadata" . | nindent 2 }}

{{- if eq .Values.layout "waybills" }}
{{- include "moorline-sync.grant" (dict "root" . "purpose" "waybills" "rules" $rules.waybills) }}
{{- else }}
{{- include "moorline-sync.grant" (dict "root" . "purpose" "namespaces" "rules" $rules.namespaces) }}
{{- end }}

{{- if and (has .Values.layout (list "project" "gitops")) (not .Values.rights.clusterWide) }}
{{- include "moorline-sync.grant" (dict "root" . "purpose" "project" "rules" $rules.project "namespace" $own) }}
{{- with .Values.rights.inventoryNamespace }}
{{- include "moorline-sync.grant" (dict "root" $ "purpose" "inventories" "rules" $rules.inventories "namespace" .) }}
{{- end }}
{{- end }}

{{- if gt (int .Values.replicas) 1 }}
{{- include "moorline-sync.grant" (dict "root" . "purpose" "replicas" "rules" $rules.replicas "namespace" $own) }}
{{- end }}

{{- if .Values.signIn.issuer }}
{{- include "moorline-sync.grant" (dict "root" . "purpose" "sign-in" "role" "system:auth-delegator") }}
{{- end }}

{{- range .Values.rights.namespaces }}
{{- include "moorline-sync.grant" (dict "root" $ "purpose" "admin" "role" "admin" "namespace" .) }}
{{- end }}

{{- if .Values.rights.clusterWide }}
{{- include "moorline-sync.grant" (dict "root" . "purpose" "cluster-admin" "role" "cluster-admin") }}
{{- end }}
