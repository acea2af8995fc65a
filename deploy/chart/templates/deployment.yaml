{{- $git := .Values.git }}
{{- $shared := gt (int .Values.replicas) 1 }}
{{- $secrets := dict "ssh" $git.sshSecret "basic-auth" $git.basicAuthSecret "webhook" $git.webhookSecret -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "moorline-sync.metadata" . | nindent 2 }}
spec:
  replicas: {{ int .Values.replicas }}
  # Two daemons that do not know of each other would take turns with different commits.
  strategy:
    type: {{ ternary "RollingUpdate" "Recreate" $shared }}
  selector:
    matchLabels:
      {{- include "moorline-sync.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "moorline-sync.selector" . | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/path: /__/metrics
        prometheus.io/port: {{ int .Values.port | quote }}
    spec:
      serviceAccountName: {{ quote .Release.Name }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: moorline
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          args:
            - --listen=0.0.0.0:{{ int .Values.port }}
            - --log-format=json
            {{- with $git.ref }}
            - {{ include "moorline-sync.text" (print "--ref=" .) }}
            {{- end }}
            {{- with $git.path }}
            - {{ include "moorline-sync.text" (print "--path=" .) }}
            {{- end }}
            {{- if eq .Values.layout "waybills" }}
            - --waybills
            {{- else if ne .Values.layout "directories" }}
            {{- $layout := .Values.layout }}
            {{- $path := get .Values $layout | required (printf "the layout %s needs a path in the value %s" $layout $layout) }}
            - {{ include "moorline-sync.text" (printf "--%s=%s" $layout $path) }}
            {{- end }}
            {{- if $shared }}
            - --replicas={{ .Release.Name }}
            {{- end }}
            {{- if $git.sshSecret }}
            - --ssh-key=/etc/moorline/ssh/ssh-privatekey
            - --ssh-known-hosts=/etc/moorline/ssh/known_hosts
            {{- end }}
            {{- if $git.webhookSecret }}
            - --webhook-secret-file=/etc/moorline/webhook/secret
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: MOORLINE_REPO
              value: {{ include "moorline-sync.text" (required "git.url must name the repository to follow" $git.url) }}
            {{- if $git.basicAuthSecret }}
            - name: GIT_CONFIG_GLOBAL
              value: /etc/moorline/git/config
            {{- end }}
            {{- if $shared }}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- end }}
            {{- with .Values.signIn }}
            {{- if .issuer }}
            - name: OIDC_ISSUER
              value: {{ include "moorline-sync.text" .issuer }}
            - name: OIDC_CLIENT_ID
              value: {{ include "moorline-sync.text" (required "sign-in needs signIn.clientID" .clientID) }}
            - name: OIDC_CALLBACK_URL
              value: {{ include "moorline-sync.text" (required "sign-in needs signIn.callbackURL" .callbackURL) }}
            - name: OIDC_CLIENT_SECRET
              valueFrom:
                secretKeyRef:
                  name: {{ required "sign-in needs signIn.secret" .secret | quote }}
                  key: secret
            {{- else if or .clientID .callbackURL .secret }}
            {{- fail "sign-in needs signIn.issuer; without it the page would be open" }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ int .Values.port }}
          readinessProbe:
            httpGet: {path: /__/ready, port: http}
          livenessProbe:
            httpGet: {path: /__/health, port: http}
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: clone
              mountPath: /tmp
            {{- range $name, $secret := $secrets }}
            {{- if $secret }}
            - name: {{ $name }}
              mountPath: /etc/moorline/{{ $name }}
            {{- end }}
            {{- end }}
            {{- if $git.basicAuthSecret }}
            - name: git
              mountPath: /etc/moorline/git
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: clone
          emptyDir: {}
        {{- range $name, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $name }}
          secret:
            secretName: {{ quote $secret }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- end }}
        {{- if $git.basicAuthSecret }}
        - name: git
          configMap:
            name: {{ quote .Release.Name }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
