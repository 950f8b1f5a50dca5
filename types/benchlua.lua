---@meta benchlua
-- The public API for the Lua language server. Add this file's folder to `workspace.library`.

---@alias bl.Time number|string seconds, or text such as "250ms" or "1h30m"
---@alias bl.Tags table<string, string|number|boolean>
---@alias bl.Headers table<string, string>
---@alias bl.Dataset fun(ctx: bl.Context): any an item (usually a bl.Request or a prompt), or nil when used up
---@alias bl.Arrivals fun(ctx: bl.ArrivalContext): number? seconds until the next arrival, or nil to stop
---@alias bl.Session fun(ctx: bl.SessionContext): ...
---@alias bl.Rate number|{ from: number, to: number }|fun(seconds: number): number

---@class bl.Workload
---@field dataset? bl.Dataset
---@field load? bl.Load
---@field session? bl.Session runs for each arrival; default: send the item
---@field check? bl.Check|bl.Check[] a false result fails the request
---@field slo? { ttft?: bl.Time, ttfa?: bl.Time, tpot?: bl.Time, itl?: bl.Time, e2el?: bl.Time, rtf?: number, underrun?: bl.Time, underrun_total?: bl.Time, response_latency?: bl.Time, transcript_lag?: bl.Time, interrupt_latency?: bl.Time } decides goodput
---@field target? bl.Target|string

---@class bl.Scenario: bl.Workload
---@field name? string default: the file's
---@field targets? table<string, bl.Target>
---@field workloads? table<string, bl.Workload> several at once
---@field thresholds? string[] such as "ttft.p99 < 800ms"; they decide the exit code
---@field setup? fun(ctx: bl.TaskContext) before the probe
---@field teardown? fun(ctx: bl.TaskContext) after the last reply, or whatever ended the run once `setup` had begun
---@field cost_per_hour? number
---@field gpus? number behind the target; gives tokens/s for each GPU
---@field server? bl.Server the server under test, which benchlua starts and stops
---@field max_in_flight? integer arrivals beyond it are not sent
---@field scrape? boolean|string|table Prometheus endpoints to read
---@field mock? table<string, string|number|boolean> flags of `benchlua mock`, for --mock

---@class bl.Server
---@field command string|(string|number)[] a shell line, or words. {port} is a free port, and {NAME} a parameter
---@field ready? string a path that answers once it is ready; default "/health"
---@field env? table<string, string|number> added to its environment
---@field timeout? bl.Time for it to become ready; default: 10 minutes

---@class bl.Target
---@field url? string|string[] several are replicas
---@field session_header? string a header that carries the session's id
---@field affinity? boolean false: a session's requests go round the replicas, without that header
---@field backend? string|table a name from `benchlua list`, a .lua file, or a bl.backend
---@field model? string default: asked of the server
---@field tokenizer? string|false a file, a folder or a hub name
---@field api_key? string default: the backend's variable
---@field headers? bl.Headers
---@field extra? table merged into every body
---@field options? table the backend's own settings
---@field path? string in place of the backend's
---@field stream? boolean
---@field timeout? bl.Time default: 600 s
---@field idle_timeout? bl.Time
---@field http2? boolean
---@field spread? boolean connect to each of the host's addresses in turn
---@field insecure? boolean
---@field cacert? string
---@field cert? string
---@field key? string the file of the client certificate's key
---@field proxy? string|false
---@field unix_socket? string
---@field max_frame_bytes? integer default: 32 MiB
---@field max_reply_bytes? integer default: 256 MiB
---@field prices? bl.Prices
---@field sign? fun(http: { method: string, url: string, body: string, headers: bl.Headers }) edits `headers`

---A hosted API's prices for a million tokens.
---@class bl.Prices
---@field input? number
---@field cached? number default: that of `input`
---@field output? number

---@class bl.Pace
---@field rate? bl.Rate arrivals a second; without it, as fast as slots free up
---@field concurrency? integer
---@field requests? integer
---@field duration? bl.Time

---@class bl.Stage: bl.Pace
---@field name? string
---@field measure? boolean false: its requests enter no figure

---@class bl.Load: bl.Pace
---@field arrivals? bl.Arrivals default: bl.arrivals.poisson()
---@field drain? bl.Time how long open work may go on after the last arrival
---@field warmup? { requests?: integer, duration?: bl.Time, apart?: boolean, primes?: boolean }
---@field stages? bl.Stage[]

---@class bl.Request
---@field prompt? string
---@field messages? table[]
---@field token_ids? integer[]
---@field max_tokens? integer
---@field ignore_eos? boolean
---@field tools? table[]
---@field input_tokens? integer if known
---@field shared_tokens? integer how much of the prompt others are meant to share
---@field shared_fraction? number the same as a share, where its length is not known
---@field salted? boolean its text is new in every run, so a warm-up or a study adds no fresh prefix
---@field node? string its place in a session's graph, for its record
---@field parents? string[] the nodes that it waited for
---@field replica? integer of its target, from 1
---@field at? number seconds, for bl.arrivals.trace
---@field row? table what `check` gets as the row, in place of the item
---@field tags? bl.Tags
---@field model? string
---@field target? string
---@field stream? boolean
---@field headers? bl.Headers
---@field extra? table merged into the body
---@field cancel? { after?: bl.Time, frames?: integer } the user hangs up
---@field interrupt? bl.Time openai-realtime: the user interrupts, this long after the reply began
---@field [string] any reaches the backend untouched

---@class bl.Usage
---@field input_tokens? integer cached tokens included
---@field output_tokens? integer reasoning included
---@field cached_tokens? integer
---@field reasoning_tokens? integer
---@field [string] any a backend's own quantities, or a provider's names

---@class bl.Reply: bl.Usage
---@field ok boolean
---@field cancelled boolean
---@field error? { kind: string, code?: string, message: string }
---@field model? string that the reply named
---@field quantities? table<string, number>
---@field status? integer
---@field headers bl.Headers by lower-case name
---@field text string
---@field reasoning string
---@field tool_calls { id: string, name: string, arguments: string }[]
---@field message table the assistant's turn, ready to append to `messages`
---@field finish_reason? string
---@field logprobs? number[]
---@field ttft? number seconds
---@field e2el? number seconds
---@field state table what the backend kept

---@class bl.Rng
---@field float fun(self: bl.Rng): number
---@field int fun(self: bl.Rng, low: integer, high: integer): integer
---@field normal fun(self: bl.Rng, mean?: number, sd?: number): number
---@field exponential fun(self: bl.Rng, mean?: number): number
---@field gamma fun(self: bl.Rng, shape: number, scale?: number): number
---@field zipf fun(self: bl.Rng, n: integer, s?: number): integer
---@field choice fun(self: bl.Rng, list: any[]): any

---@class bl.Tokenizer
---@field exact boolean false if counts are estimates
---@field encode fun(self: bl.Tokenizer, text: string): integer[]
---@field decode fun(self: bl.Tokenizer, ids: integer[]): string
---@field count fun(self: bl.Tokenizer, text: string): integer

---@class bl.Arrival
---@field index integer from 1
---@field time number when it is due, in seconds from the start of measurement
---@field rng bl.Rng fixed by the seed and the index
---@field workload string
---@field phase "probe"|"warmup"|"measure"
---@field seed integer
---@field requests? integer how many the load asks for, if it says

---@class bl.ArrivalContext: bl.Arrival
---@field rate? number
---@field gaps_left? integer
---@field seconds_left? number
---@field mean_gap fun(self: bl.ArrivalContext): number
---@field item fun(self: bl.ArrivalContext, index: integer): any

---@class bl.Context: bl.Arrival
---@field tokenizer bl.Tokenizer
---@field text fun(self: bl.Context, tokens: integer, key?: string|number): string the same for the same key
---@field blocks fun(self: bl.Context, counts: integer[], keys: (string|number)[]): string the text of each, joined
---@field token_ids fun(self: bl.Context, tokens: integer, key?: string|number): integer[]?
---@field image fun(self: bl.Context, width: integer, height: integer, key?: string|number): string a data URL
---@field shared_rng fun(self: bl.Context, name: string): bl.Rng the same for every index
---@field overhead fun(self: bl.Context, turns?: integer): integer tokens that the server adds to a prompt of so many user messages
---@field timed boolean the load is paced by bl.arrivals.trace
---@field checked boolean the workload has a `check`, which will want each item's `row`
---@field apply_template fun(self: bl.Context, messages: table[], arguments?: table): string?

---@class bl.Http
---@field state? table what `out.state` starts as
---@field url? string
---@field path? string on the target
---@field method? string
---@field headers? bl.Headers
---@field json? any
---@field form? table
---@field body? string

---What a WebSocket backend sends: one of `json`, `text` and `binary`.
---@class bl.Message
---@field json? any
---@field text? string
---@field binary? string
---@field at? bl.Time from the start of the turn; in `out:send`, from when the frame came
---@field starts? "response_latency"|"transcript_lag"|"interrupt_latency" the figure that counts from when it leaves

---One request on a WebSocket.
---@class bl.Turn
---@field path string
---@field headers? bl.Headers sent when the connection opens
---@field send? bl.Message[]
---@field state? table what `out.state` starts as
---@field close? boolean a session does not keep the connection after it

---A WebSocket connection. The backend may keep its own fields here from turn to turn.
---@class bl.Connection
---@field turn integer 1 on a new connection
---@field [string] any

---@class bl.Call: bl.Http
---@field target? string
---@field timeout? bl.Time

---@class bl.Response
---@field status integer 0 if no response came
---@field headers bl.Headers
---@field body string
---@field json any
---@field error? string

---@class bl.Branch what ctx:spawn gives, and ctx:wait takes

---@class bl.TaskContext: bl.Context
---@field http fun(self: bl.TaskContext, call: bl.Call): bl.Response enters no figure
---@field sleep fun(self: bl.TaskContext, time: bl.Time)
---@field spawn fun(self: bl.TaskContext, body: bl.Session): bl.Branch runs `body` beside the caller
---@field wait fun(self: bl.TaskContext, branches: bl.Branch|bl.Branch[]): any, ... one branch's results, or a list of each one's first
---@field parallel fun(self: bl.TaskContext, bodies: bl.Session[]): any[] spawns them all, and waits
---@field now fun(self: bl.TaskContext): number
---@field running fun(self: bl.TaskContext, workload: string): boolean
---@field record fun(self: bl.TaskContext, name: string, value: number|boolean, tags?: bl.Tags) to custom.NAME
---@field reset_cache fun(self: bl.TaskContext, target?: string)

---@class bl.SessionContext: bl.TaskContext
---@field item any the dataset's
---@field send fun(self: bl.SessionContext, request: bl.Request|string|(fun(): bl.Request)): bl.Reply a function's prompt is not held while the session waits
---@field send_all fun(self: bl.SessionContext, requests: (bl.Request|string)[]): bl.Reply[]
---@field fail fun(self: bl.SessionContext, why?: string)
---@field cancel fun(self: bl.SessionContext) it was cut short: neither a success nor a failure
---@field time_left fun(self: bl.SessionContext): number seconds until the load's duration is over

---@class bl.AgentsOptions
---@field path string a file or a folder
---@field format? string|bl.Format default: told by the content
---@field speed? number divides recorded times and pauses
---@field scale? number multiplies recorded lengths
---@field max_think? bl.Time the longest pause
---@field max_context? integer calls that need more are left out
---@field part_way? integer so many of the first sessions start part-way through
---@field repeats? boolean
---@field ignore_eos? boolean force recorded output lengths; default: true
---@field keep_model? boolean
---@field block_tokens? integer
---@field fields? { body?: string, time?: string, session?: string } of a log
---@field time_unit? "s"|"ms"|"us"|"ns" of a log
---@field encoding? string

---A row of a recording. A reader may keep fields of its own in it.
---@class bl.Entry
---@field row fun(self: bl.Entry, keep_nulls?: boolean): table
---@field required fun(self: bl.Entry, object: any, name: string, wanted: type): any
---@field optional fun(self: bl.Entry, object: any, name: string, wanted: type): any
---@field time fun(self: bl.Entry, value: any, per_second?: number): number seconds
---@field where fun(self: bl.Entry): string its file and line
---@field refuse fun(self: bl.Entry, format: string, ...: any): any ends the command, naming its file and line
---@field [string] any

---@class bl.RecordedCall
---@field id? string|integer default: its place in the list
---@field parents? (string|integer)[] it waits for the end of these
---@field delay? number and then for so many seconds
---@field gap? number or until so long after the last of them was sent
---@field tool? boolean that time is a tool's
---@field input_tokens? integer for a made-up prompt
---@field output_tokens? integer
---@field hash_ids? (string|integer)[] equal ids give equal blocks
---@field history? string|integer the call that it continues
---@field prefix_tokens? integer how much of that call's made-up prompt it keeps; default: all
---@field messages? table[] after that call's messages and reply
---@field answer? table its recorded reply, for the history in place of the live one
---@field replies? table<integer, string|integer> the calls whose live replies replace some of its messages
---@field request? bl.Request|fun(): bl.Request further fields; a function gives the whole request when it is due
---@field left_out? string why it is not played, as in "with images"
---@field entry? bl.Entry the row to name in messages

---@class bl.Graph
---@field calls bl.RecordedCall[]
---@field id? any
---@field at? number when it started, in seconds
---@field block_tokens? integer
---@field scope? string "global" if hash ids mean the same in other sessions

---@class bl.Format
---@field read fun(entries: bl.Entry[], options: bl.AgentsOptions): ...: bl.Graph
---@field keys? fun(row: table, entry: bl.Entry, options: bl.AgentsOptions): ...: any rows with a key in common are read together
---@field split? fun(row: table): table[] for a row that holds several entries
---@field recognises? fun(row: table, options: bl.AgentsOptions): boolean
---@field name? string

---@class bl.AudioLayout of sound without a header, in 16-bit samples
---@field format? string as it was asked for; any but "wav" and "pcm" is compressed, and cannot be timed
---@field sample_rate? integer default: 24,000
---@field channels? integer default: 1

---@class bl.AwsOptions
---@field region? string default: the one in the URL, then AWS_REGION, then the profile's
---@field service? string default: "bedrock", or "bedrock-mantle" at its hosts
---@field profile? string
---@field optional? boolean give nil, not an error, if there are no keys

---@class bl.Aws
---@field signer fun(options?: bl.AwsOptions): function? for `target.sign`
---@field region fun(options?: { region?: string, profile?: string }): string
---@field is_host fun(url: string): boolean whether it is AWS's own

---@class bl.Out
---@field state table for this reply alone; later `reply.state`
---@field event_name? string the SSE event type
---@field frames integer how many frames with content came before this one
---@field finished boolean
---@field finish_reason? string
---@field framing string of this reply: "body" if it is not streamed
---@field text fun(self: bl.Out, piece?: string)
---@field reasoning fun(self: bl.Out, piece?: string, field?: string) `field` of the message takes it back after a tool call
---@field tool_call fun(self: bl.Out, part: { index?: any, id?: string, name?: string, arguments?: string, extra?: table })
---@field sound fun(self: bl.Out, seconds: number?) the frame holds so much sound; needs the quantity audio_s
---@field transcript fun(self: bl.Out, piece?: string) the words of a spoken answer, which are not timed
---@field send fun(self: bl.Out, message: bl.Message) answers on a WebSocket
---@field audio fun(self: bl.Out, bytes: string?, layout: bl.AudioLayout?) a piece of a WAV file, or of bare samples
---@field whole fun(self: bl.Out) the frame is the whole reply, which was not streamed
---@field tick fun(self: bl.Out) the frame is content without text
---@field blank fun(self: bl.Out) the frame may be a token that is not shown
---@field logprob fun(self: bl.Out, value?: number)
---@field usage fun(self: bl.Out, usage?: bl.Usage) totals so far
---@field tokens fun(self: bl.Out, count?: integer) how many tokens this frame stands for
---@field timings fun(self: bl.Out, timings?: table) `queue_ms`, `prefill_ms` and `decode_ms`, or a server's own names
---@field results fun(self: bl.Out, count: integer) how many embeddings or scores came
---@field choice fun(self: bl.Out, index?: integer): bl.Out where to write one of several choices
---@field keep fun(self: bl.Out, field: string, item: any): any adds to a list that goes back after a tool call
---@field asked { choices: integer, tokens?: integer, results?: integer } by the request
---@field finish fun(self: bl.Out, reason?: string)
---@field fail fun(self: bl.Out, problem: any)

---@class bl.Backend
---@field request fun(request: bl.Request, target: table, connection: bl.Connection): (bl.Http|bl.Turn) only a WebSocket has a `connection`
---@field transport? "http"|"websocket"
---@field binary? fun(bytes: string, out: bl.Out) takes a WebSocket's binary messages
---@field decode fun(event: any, out: bl.Out): ...
---@field framing? "sse"|"ndjson"|"body"|"raw"|"eventstream"
---@field name? string
---@field description? string
---@field other? fun(text: string, out: bl.Out) takes frames that are not JSON
---@field borrows_events? boolean `decode` neither keeps nor changes its event's tables
---@field counts_vectors? function set it to `decode` if that only counts a body's vectors: unread ones are then cut short
---@field end_marker? boolean|string false: a clean end of the response completes the reply; or the one framing that has a marker
---@field address? fun(target: table): string the URL of a target that gives none
---@field signer? fun(target: table): function? makes the `sign` of a target without a key or its own
---@field port? integer
---@field key_env? string
---@field auth? fun(key: string, target: table): bl.Headers
---@field needs_model? boolean
---@field generates? boolean
---@field quantities? table<string, { unit?: string }> amounts other than tokens, given with `out:usage`
---@field sample? bl.Request for the probe
---@field metrics_path? string
---@field unsupported? table<string, string> why a request's field cannot be sent
---@field models? function
---@field tokenize? function
---@field apply_template? function
---@field reset_cache? function

---@class bl.Distribution
---@field min? integer
---@field max? integer
---@field mean? number
---@field sd? number
---@field median? number
---@field sigma? number
---@field weights? table<integer, number>

---@alias bl.Length integer|bl.Distribution|fun(ctx: bl.Context): integer

---@class bl.ItemOptions
---@field ignore_eos? boolean
---@field tags? bl.Tags
---@field extra? table

---@class bl.MadeUpOptions: bl.ItemOptions
---@field include_overhead? boolean
---@field token_ids? boolean

---@class bl.SizedOptions: bl.MadeUpOptions
---@field input_tokens? bl.Length
---@field output_tokens? bl.Length
---@field prefix_tokens? integer

---@class bl.RandomOptions: bl.SizedOptions
---@field images? { count?: integer, width?: integer, height?: integer }

---@class bl.PrefixOptions: bl.SizedOptions
---@field groups? integer
---@field share? number
---@field zipf? number

---@class bl.SonnetOptions: bl.SizedOptions
---@field path? string
---@field encoding? string

---@class bl.RowsOptions
---@field format? "json"|"jsonl"|"csv"|"text"
---@field encoding? string
---@field delimiter? string
---@field header_line? integer

---@class bl.SourceOptions: bl.RowsOptions
---@field path? string
---@field name? string a public file to download

---@class bl.PromptOptions: bl.ItemOptions
---@field column? string
---@field map? fun(row: any, ctx: bl.Context): any
---@field output_tokens? bl.Length|string
---@field shuffle? boolean
---@field repeats? boolean
---@field skip_broken? boolean
---@field media? boolean
---@field turns? boolean
---@field min_turns? integer
---@field max_turns? integer
---@field min_input_tokens? integer
---@field max_input_tokens? integer
---@field min_output_tokens? integer
---@field max_total_tokens? integer

---@class bl.FileOptions: bl.PromptOptions, bl.SourceOptions

---@class bl.HubOptions: bl.PromptOptions
---@field name string
---@field subset? string
---@field split? string
---@field max_rows? integer

---@class bl.TraceOptions: bl.MadeUpOptions, bl.SourceOptions
---@field from? bl.Time
---@field to? bl.Time
---@field max_input_tokens? integer
---@field max_total_tokens? integer
---@field repeats? boolean
---@field block_tokens? integer
---@field columns? table<string, string>
---@field time_unit? "d"|"s"|"ms"|"us"|"ns"
---@field date_order? "dmy"|"mdy"
---@field decimal_mark? "."|","

---@class bl.Datasets
---@field random fun(options?: bl.RandomOptions): bl.Dataset made-up prompts of exact lengths
---@field prefix fun(options?: bl.PrefixOptions): bl.Dataset groups that share a prefix
---@field sonnet fun(options?: bl.SonnetOptions): bl.Dataset lines of verse
---@field sharegpt fun(options?: bl.FileOptions): bl.Dataset
---@field file fun(options: bl.FileOptions|string): bl.Dataset your own prompts
---@field trace fun(options: bl.TraceOptions): bl.Dataset recorded lengths and times
---@field agents fun(options: bl.AgentsOptions): bl.Dataset
---@field log fun(options: bl.AgentsOptions): bl.Dataset
---@field hf fun(options: bl.HubOptions): bl.Dataset rows from the Hugging Face hub

---@class bl.ArrivalPatterns
---@field poisson fun(options?: { exact?: boolean }): bl.Arrivals
---@field constant fun(): bl.Arrivals
---@field gamma fun(options?: { burstiness?: number, exact?: boolean }): bl.Arrivals
---@field trace fun(options?: { speed?: number }): bl.Arrivals at each item's `at`

---@class bl.Rows
---@field path string
---@field delimiter? string
---@field columns? string[] a table's header
---@field count fun(self: bl.Rows): integer
---@field get fun(self: bl.Rows, i: integer): any
---@field raw fun(self: bl.Rows, i: integer): string?
---@field where fun(self: bl.Rows, i: integer): string
---@field offset fun(self: bl.Rows, i: integer): number bytes of the file before that row
---@field close fun(self: bl.Rows)

---@class bl.Json
---@field encode fun(value: any): string
---@field pretty fun(value: any): string
---@field decode fun(text: string): any, string?
---@field decode_keeping_nulls fun(text: string): any, string? each null becomes `null`, not nil
---@field array fun(list?: table): table written as [] when empty
---@field null userdata

---@class bl.Media
---@field image fun(source: string): table a content part
---@field video fun(source: string): table a content part
---@field audio fun(path: string): table a content part
---@field file fun(path: string, kind?: "image"|"audio"|"video"): table a part of a form
---@field url fun(source: string, kind?: "image"|"audio"|"video"): string
---@field is_url fun(source: string): boolean
---@field pcm fun(audio: table|string, rate: integer): string a WAV file as bare 16-bit mono samples at that rate
---@field seconds fun(data: string): number? the length of a WAV or FLAC file
---@field identify fun(path: string, kind?: "image"|"audio"|"video"): string?, string? its media type, or nil and why

---Gives whether the reply is right, why not, and a short code for the record. `row` is the row of the file that the
---request came from, or the dataset's item.
---@alias bl.Check fun(reply: bl.Reply, request: bl.Request, row: table): any, string?, string?

---@class bl.Checks
---@field json_schema fun(schema?: table|string): bl.Check by default the schema of the request's `response_format`
---@field tool_calls fun(options?: { required?: boolean }): bl.Check
---@field answer fun(field?: string): bl.Check the reply gives what that field of the row holds
---@field no_loops fun(): bl.Check

---@class bl
---@field scenario fun(fields: bl.Scenario): table
---@field backend fun(fields: bl.Backend): table
---@field dataset fun(fields: { item: bl.Dataset, size?: function, name?: string, options?: table }): bl.Dataset
---@field datasets bl.Datasets
---@field checks bl.Checks
---@field arrivals bl.ArrivalPatterns
---@field replay fun(): bl.Session plays the sessions of bl.datasets.agents or bl.datasets.log
---@field conversation fun(options?: { think?: bl.Time|fun(ctx: bl.SessionContext): bl.Time }): bl.Session
---@field rows fun(path: string, options?: bl.RowsOptions): bl.Rows opens a file without loading it
---@field read fun(path: string): string
---@field json bl.Json
---@field media bl.Media
---@field warn fun(format: string, ...: any)
---@field aws bl.Aws
---@field base64_decode fun(text: string): string?, string?
---@field base64 fun(data: string): string
---@field hex fun(data: string): string
---@field sha256 fun(data: string): string raw bytes
---@field hmac_sha256 fun(key: string, data: string): string raw bytes
---@field version string
local bl = {}

---A value that `-p NAME=VALUE` sets and a study can vary. It has the type of its default.
---@generic T
---@param name string
---@param default T
---@param help? string
---@return T
function bl.param(name, default, help) end -- luacheck: ignore 212

return bl
