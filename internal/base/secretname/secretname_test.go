package secretname

import (
	"strings"
	"testing"
)

func TestNamesOfSecretsMatch(t *testing.T) {
	for name := range strings.FieldsSeq(`HF_TOKEN AWS_SECRET_ACCESS_KEY MODAL_TOKEN_SECRET PGPASSWORD MYSQL_PWD SSHPASS DB_PASS
		STRIPE_KEY SECRET_KEY_BASE API_KEY_2 GITHUB_TOKEN_PROD AZURE_PAT REDISCLI_AUTH apiKey APIKey clientSecret
		db.password --db-password x-api-key ansible_become_pass vault_passphrase credentials`) {
		if !Matches(name) {
			t.Errorf("%s does not match", name)
		}
	}
}

func TestOtherNamesDoNotMatch(t *testing.T) {
	for name := range strings.FieldsSeq(`PATH PWD OLDPWD SSH_AUTH_SOCK XAUTHORITY TOKEN_FILE MODAL_TOKEN_ID PUBLIC_KEY GPG_KEY
		GOOGLE_APPLICATION_CREDENTIALS TOKENIZERS_PARALLELISM KEYBOARD MONKEY BYPASS NOPASSWD max_tokens eos_token
		use_token password_min_length PasswordAuthentication secretName ansible_ssh_private_key_file 123 é`) {
		if Matches(name) {
			t.Errorf("%s matches", name)
		}
	}
}
