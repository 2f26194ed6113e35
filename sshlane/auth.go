package sshlane

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spark-remote/spark-remote/internal/core/knownhosts"
	"github.com/spark-remote/spark-remote/internal/core/lane/sshkey"
)

const maxBanner = 16 << 10

// loginProgress is how far the login of an attempt has come.
type loginProgress struct {
	banner             string
	bannerAfterSigning string   // the part of the banner that answered a signature
	methods            []string // that the server would go on with
	everyMethod        []string // that the server has named at any step
	factorsPassed      int      // how many methods succeeded without being enough

	triedKeys  bool
	keysShown  int         // how many of our keys the server has been shown
	signedBy   *sshkey.Key // the last key whose signature was sent
	signingErr error       // why a key that the server wanted could not sign
	// cutShort means that a signing error made the library stop before the remaining keys.
	cutShort bool

	triedInteractive bool
	question         string // what keyboard-interactive asked, if it asked anything
}

func (a *attempt) keepBanner(text string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	text = text[:min(len(text), maxBanner-len(a.banner))]
	a.banner += text
	if a.signedBy != nil {
		a.bannerAfterSigning += text
	}
	return nil
}

// nextMethod picks the next way to log in, or nil to give up. It offers each key at most once,
// and never sends a password or any other answer.
func (a *attempt) nextMethod(state *ssh.ClientAuthContext) (ssh.AuthMethod, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.trace("the server would go on with: %s", strings.Join(state.AllowedMethods, ", "))
	passedAFactor := len(state.PartialSuccessMethods) > a.factorsPassed
	keysMayHelp := !a.triedKeys || a.cutShort || passedAFactor
	a.methods = state.AllowedMethods
	a.everyMethod = append(a.everyMethod, state.AllowedMethods...)
	a.factorsPassed = len(state.PartialSuccessMethods)
	a.cutShort = false
	switch {
	case a.question != "":
	case keysMayHelp && a.keysShown < len(a.choice.Keys) && slices.Contains(a.methods, "publickey"):
		a.triedKeys = true
		return ssh.PublicKeys(a.remainingSigners()...), nil
	case a.mayTryInteractive():
		a.triedInteractive = true
		return ssh.KeyboardInteractive(a.refuseQuestions), nil
	}
	return nil, nil
}

func (a *attempt) remainingSigners() []ssh.Signer {
	var signers []ssh.Signer
	for i := a.keysShown; i < len(a.choice.Keys); i++ {
		signers = append(signers, trackedSigner{a.choice.Keys[i].Signer.(ssh.AlgorithmSigner), a, i})
	}
	return signers
}

// mayTryInteractive is true only where keyboard-interactive is a required factor. As a mere
// alternative to a key it is a password prompt, and giving up on one may lock the account.
func (a *attempt) mayTryInteractive() bool {
	isRequired := a.factorsPassed > 0 || len(a.methods) == 1
	return !a.triedInteractive && isRequired && slices.Contains(a.methods, "keyboard-interactive")
}

// refuseQuestions passes a second factor that asks nothing, as for an exempt account or a push message.
func (a *attempt) refuseQuestions(_, instruction string, questions []string, _ []bool) ([]string, error) {
	a.keepBanner(instruction)
	if len(questions) == 0 {
		return nil, nil
	}
	a.update(func() { a.question = cmp.Or(strings.TrimSpace(questions[0]), "an empty question") })
	return nil, errors.New("the server asked a question")
}

// A trackedSigner records how far the library got with one of the keys.
type trackedSigner struct {
	ssh.AlgorithmSigner
	attempt *attempt
	index   int
}

// PublicKey is first called when the key's turn has come.
func (s trackedSigner) PublicKey() ssh.PublicKey {
	a, key := s.attempt, s.AlgorithmSigner.PublicKey()
	a.mu.Lock()
	defer a.mu.Unlock()
	if s.index >= a.keysShown {
		a.keysShown = s.index + 1
		a.trace("offering %s, from %s", knownhosts.Describe(sshkey.Plain(key)), a.choice.Keys[s.index].Origin)
	}
	return key
}

func (s trackedSigner) SignWithAlgorithm(random io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	a := s.attempt
	a.trace("the server would take that key; signing with %s", algorithm)
	signature, err := s.AlgorithmSigner.SignWithAlgorithm(random, data, algorithm)
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		a.signingErr = cmp.Or(a.signingErr, err)
		a.cutShort = true
		return nil, err
	}
	a.signedBy = &a.choice.Keys[s.index]
	return signature, nil
}
