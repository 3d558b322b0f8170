// Package canary holds the short questions that check a launch's answers once it has been measured.
//
// They are easy on purpose. A 135M model gets them right, so a wrong answer shows a broken server and not a weak model.
// Each kind finds what the others miss: coarse quantisation loses facts and still repeats a code, wrong positions do
// the reverse, a cut prompt loses only the code at its start, and milder damage shows only in the logprobs.
package canary

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync"

	"github.com/orchestrator/orchestrator/plugins"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

// Kind is a kind of question. Each is judged apart.
type Kind string

// The kinds. Open prompts have no right answer, and are compared by their logprobs.
const (
	Fact       Kind = "facts"
	Code       Kind = "codes"
	LongPrompt Kind = "long_prompt"
	Open       Kind = "open"
)

// Kinds lists them in the order in which they are sent.
var Kinds = []Kind{Fact, Code, LongPrompt, Open}

// Lane is the name under which a kind is reported, and by which a plan accepts its findings.
func (k Kind) Lane() string { return Lanes + "/" + string(k) }

// Topic says what a kind checks, for findings and reports.
func (k Kind) Topic() string { return topics[k] }

var topics = map[Kind]string{
	Fact: "common facts", Code: "repeating a code", LongPrompt: "start of a long prompt",
	Open: "token probabilities (kl)",
}

// KindOf is the inverse of Lane. It is empty for any other lane.
func KindOf(lane string) Kind {
	for _, kind := range Kinds {
		if kind.Lane() == lane {
			return kind
		}
	}
	return ""
}

// Lanes is the first segment of those names.
const Lanes = "canary"

// IsLane reports whether a name stands for one kind, or for them all.
func IsLane(name string) bool { return name == Lanes || KindOf(name) != "" }

// How many questions of each kind a launch gets.
const (
	facts, codes, longPrompts, openPrompts = 8, 8, 4, 12
	// Requests is all of them.
	Requests = facts + codes + longPrompts + openPrompts
)

// The limits on a launch's questions.
const (
	MaxStreams      = 16
	MaxPromptTokens = 8192
	AnswerTokens    = 32
	// ThinkingTokens is the room that a checked question gets on a server that thinks first.
	ThinkingTokens = 256
)

const (
	// framingTokens allows for a chat template, and for the code and the question.
	framingTokens = 72
	// leastLongTokens is the prompt under which a long question would be just another code.
	leastLongTokens = 128
)

// Question is one request.
type Question struct {
	Kind Kind
	// ID is the same for questions with the same prompt, in any block.
	ID     string
	Prompt string
	// Answer is what a right reply contains. It is empty for an open prompt.
	Answer string
	// Room is the most output that is sure to fit the context, or zero for any.
	Room int
}

// Longest is the plan's largest request, which is known to fit every arm's context.
type Longest struct{ PromptTokens, OutputTokens int }

// Questions returns a block's, counting blocks from 1. They are new in each block until the banks run out.
func Questions(seed uint64, block int, longest Longest) (questions []Question) {
	ofExperiment := rand.New(rand.NewPCG(seed, 0))
	ofBlock := rand.New(rand.NewPCG(seed, uint64(block)))
	for _, at := range deal(ofExperiment, len(capitals), facts, block) {
		prompt := fmt.Sprintf(factPrompt, capitals[at].country)
		questions = append(questions, Question{Kind: Fact, ID: prompt, Prompt: prompt, Answer: capitals[at].city})
	}
	for range codes {
		code := drawCode(ofBlock)
		prompt := fmt.Sprintf(codePrompt, code, "")
		questions = append(questions, Question{Kind: Code, ID: prompt, Prompt: prompt, Answer: code})
	}
	questions = append(questions, longQuestions(ofBlock, longest)...)
	for _, at := range deal(ofExperiment, len(tasks)*len(subjects), openPrompts, block) {
		prompt := fmt.Sprintf(tasks[at%len(tasks)], subjects[at/len(tasks)])
		questions = append(questions, Question{Kind: Open, ID: prompt, Prompt: prompt, Room: AnswerTokens})
	}
	return questions
}

const (
	factPrompt = "What is the capital of %s?"
	codePrompt = "The door code is %s. %sWhat is the door code?"
)

// deal gives a block its hand from a shuffled bank.
func deal(random *rand.Rand, bank, hand, block int) []int {
	first := (block - 1) % (bank / hand) * hand
	return random.Perm(bank)[first : first+hand]
}

func drawCode(random *rand.Rand) string { return fmt.Sprint(10_000 + random.IntN(90_000)) }

func longQuestions(random *rand.Rand, longest Longest) (questions []Question) {
	context := longest.PromptTokens + longest.OutputTokens
	tokens := min(longest.PromptTokens, context-AnswerTokens, MaxPromptTokens)
	if tokens < leastLongTokens {
		return nil
	}
	for range longPrompts {
		code := drawCode(random)
		var filler strings.Builder
		for at := range (tokens - framingTokens) / sentenceTokens {
			filler.WriteString(fillerSentences[at%len(fillerSentences)] + " ")
		}
		questions = append(questions, Question{
			Kind: LongPrompt, ID: fmt.Sprintf(codePrompt, code, "… "),
			Prompt: fmt.Sprintf(codePrompt, code, filler.String()), Answer: code, Room: context - tokens,
		})
	}
	return questions
}

// digitGroups matches what some models put between thousands.
var digitGroups = regexp.MustCompile(`(\d)[, ](\d)`)

// Thinks reports whether a reply had reasoning, streamed or only counted.
func Thinks(row *pb.Row) bool { return row.FirstReasoningUs != nil || row.GetReasoningTokens() > 0 }

// Score says whether a reply is right. It is nil for an open prompt, for a request that a busy server turned away, and
// for a reply whose thinking left the answer no room.
func (q Question) Score(row *pb.Row, reply *plugins.Answer) *bool {
	if q.Answer == "" || row.Cause == pb.Cause_CAUSE_REJECTED {
		return nil
	}
	text := digitGroups.ReplaceAll(bytes.ToLower(reply.Text), []byte("$1$2"))
	right := row.Ok && bytes.Contains(text, []byte(strings.ToLower(q.Answer)))
	if row.Ok && !right && row.FinishReason == "length" && Thinks(row) {
		return nil
	}
	return &right
}

var codeQuestion = regexp.MustCompile(`^The door code is (\d+)\. .*What is the door code\?$`)

// Recognize returns the right answer to a prompt that is one of the canary's, for the simulator to give.
func Recognize(prompt string) (answer string, isCanary bool) {
	if match := codeQuestion.FindStringSubmatch(prompt); match != nil {
		return match[1], true
	}
	answer, isCanary = bankAnswers()[prompt]
	return answer, isCanary
}

var bankAnswers = sync.OnceValue(func() map[string]string {
	answers := map[string]string{}
	for _, capital := range capitals {
		answers[fmt.Sprintf(factPrompt, capital.country)] = capital.city
	}
	for _, task := range tasks {
		for _, subject := range subjects {
			answers[fmt.Sprintf(task, subject)] = ""
		}
	}
	return answers
})

// The completions endpoint has no chat template to say that an answer is due.
const questionLead, answerLead = "Question: ", "\nAnswer:"

// AsText frames a prompt for the completions endpoint.
func AsText(prompt string) string { return questionLead + prompt + answerLead }

// FromText undoes AsText.
func FromText(text string) string {
	return strings.TrimSuffix(strings.TrimPrefix(text, questionLead), answerLead)
}
