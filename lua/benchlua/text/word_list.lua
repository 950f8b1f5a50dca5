-- Common English words, each one token at the start of a text and after a space in the tokenizers of GPT-2,
-- Llama 2, Falcon, DeepSeek, SmolLM2, T5 and BERT. Larger vocabularies hold such words all the more.
-- One string, not a table, so that loading it costs next to nothing.
return [[
about above accept access account act action active actual add address after again against age agent ago air
all allow along also always among amount analysis and another answer any apply area argument arm around art
article ask author available away back bad bag balance ball band bank bar base basic beat because bed before
begin being below best better between big bird bit black block blue board boat body book border born both
bottom bound box boy brand bread break bridge bright broken build building burn bus business but button call
camp can cap car card care case cast cat catch category cause cell center century certain chain chair change
channel character charge chart check child children choice circle city claim class clean clear click client
clock close cloud code coin collect collection color column come command comment commit common community
company complete complex component condition connect connection consider contact container content context
continue control cook copy core correct cost could count counter country course cover craft create cross cup
current custom cut cycle dark data date day dead deal deep default define degree depend depth design detail
develop development device did die different direct direction display distance division document does dog
domain done door double down draw drive driver drop due during each early earth east edge edit editor effect
effective eight either element else empty end energy engine enough enter entry environment equal error
escape even event ever every example except exist exit extra face fact factor fail fair fall false family
fan far fashion fast father feature feed few field figure file fill filter final find fire first fish fit
five fix fixed flag flash flat floor flow fly focus follow food foot for force form format former forward
found four frame free friend from front full fun function fund future game gap gas gate general get girl
give given glass global going gold good got government grade grand graph great green grid ground group grow
guard guide had half hall hand handle hang happy hard has have having head health heart heat height held
help her here hidden hide high hill him his history hold hole home hook horse host hot hour house how human
image import important include including index information initial inner input insert install instance
instead interest internal into invest iron issue item its job join just keep key kind know known lab label
land language large last late later launch law lay layer layout lead leaf learn learning leave left leg
legal length less let letter level library license life lift light like likely limit line link list little
live load local location lock log long look loop loss lost lot love low lower machine made mail main major
make making man manager many map margin mark market mass master match material matter may maybe mean media
medium member memory men menu message method middle might mind mine minute miss mission mix mobile mode
model module money monitor month more most mother mount mouse mouth move much must name native natural
nature near necessary need negative net network never new news next night none normal not note nothing now
number object off office often old once one online only open operation option orange order origin original
other our out outer output over own owner pack package page paid pair panel paper parent part party pass
past patch path patient pattern pay peak pen people per percent perfect performance perhaps period person
personal phase phone photo physical picture piece pin pipe place plain plan plane plant platform play player
please plot plus point policy pool poor pop port position positive post pot power present press pretty price
primary prime print private probably problem process product production profile profit program progress
project proof property public pull pure purpose push put quality question quick quite quote radio rain raise
random range rank rate rather raw reach read reader reading ready real reason record red reference region
register regular related relative release remote remove rent repeat replace report represent request require
required resource respect respond response rest result return review rich ride right rise river road rock
role roll room root round route row rule run running safe said same sample save say scale scan school
science scope score screen script sea search season second secret section secure security see seed seek seen
select self send sense sent sequence series server service session set setting shape share sharp she sheet
shell shift ship shop short shot should show side sign similar simple since sing single sit site six size
sky sleep slow small smart social soft software solid some something sometimes son soon sort sound source
space special specific speed spin split spot spring square stack stage stand standard star start state
statement station status step stick still stock stone stop storage store storm story stream street string
strong style subject success such suggest sum summary sun super support surface switch system table tag tail
take talk target task tax team tell term test text than that the their them theme then there these they
thing think third this those though thought thread three through time tip title together token tone too tool
top topic total touch town track train training tree true trust truth try turn two type under union unique
unit unknown until update upon upper urban usage use used user using usually valid value version very video
view voice volume wait walk wall want war warning was watch water wave way weak wear weather web week weight
well went were west what wheel when where whether which while white who why wide width wife wild will win
wind window wine wire wise with within without woman women wood word work worker working world worth would
wrap write writer writing written yard year yellow yes yet you young your zero zone
]]
