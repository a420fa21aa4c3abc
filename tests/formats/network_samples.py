"""One small network, written by hand in every format."""

import numpy as np

# P(b | a, c), with the states of c varying fastest.
TABLE = np.array([[[0.1, 0.9], [0.2, 0.8], [0.3, 0.7]], [[0.4, 0.6], [0.5, 0.5], [0.6, 0.4]]])
SAMPLES = {
    "bif": """network test { property author = "a; b {"; }
variable a { type discrete [ 2 ] { x, y }; property position = (10, 20); }
variable c { type discrete [ 3 ] { p, q, r }; } // a comment
variable b { type discrete [ 2 ] { on, off }; } /* and
another */ probability ( a ) { table 0.25, 0.75; }
probability ( c ) { table 0.5, 0.25, 0.25; }
probability ( b | a, c ) {
  (y, r) 0.6, 0.4;
  (x, p) 0.1, 0.9;
  (y, q) 0.5, 0.5;
  (x, q) 0.2, 0.8;
  (y, p) 0.4, 0.6;
  (x, r) 0.3, 0.7;
}""",
    "javabayes.bif": """network "test" { }
variable "a" { type discrete[2] { "x" "y" }; property "position = (10, 20)" ; }
variable "c" { type discrete[3] { "p" "q" "r" }; }
variable "b" { type discrete[2] { "on" "off" }; }
probability ( "a" ) { table .25 .75 ; }
probability ( "c" ) { table 5e-1 0.25 0.25 ; }
probability ( "b" "a" "c" ) { table 0.1 0.2 0.3 0.4 0.5 0.6 0.9 0.8 0.7 0.6 0.5 0.4 ; }""",
    "dsc": """belief network "test"
node a { name : "A"; type : discrete [ 2 ] = { "x", "y" }; position : (10, 20); }
node c { type : discrete [ 3 ] = { "p", "q", "r" }; }
node b { type : discrete [ 2 ] = { "on", "off" }; }
probability ( a ) { 0.25, 0.75; }
probability ( c ) { 0.5, 0.25, 0.25; }
probability ( b | a, c ) {
  (0, 0) : 0.1, 0.9; (1, 0) : 0.4, 0.6; (0, 1) : 0.2, 0.8;
  (1, 1) : 0.5, 0.5;
  (0, 2) : 0.3, 0.7; default : 0.6, 0.4;
}""",
    "net": """net { node_size = (80 40); }
node a { label = "100% {"; states = ("x" "y"); position = (10 20); }
discrete node c { states = ("p" "q" "r"); }
node b { states = ("on" "off"); }
potential (a) { data = (25 75); }
potential (c |) { data = (0.5 0.25 0.25); }
potential (b | a c) { data
  = (((0.1 0.9) (0.2 0.8) (0.3 0.7)) % a = x
     ((0.4 0.6)
      (0.5 0.5) (0.6 0.4))); }""",
    "xml": """<?xml version="1.0"?>
<BIF VERSION="0.3"><NETWORK><NAME>test</NAME>
<VARIABLE TYPE="nature"><NAME>a</NAME><OUTCOME>x</OUTCOME><OUTCOME>y</OUTCOME>
<PROPERTY>position = (10, 20)</PROPERTY></VARIABLE>
<VARIABLE><NAME>c</NAME><OUTCOME>p</OUTCOME><OUTCOME>q</OUTCOME><OUTCOME>r</OUTCOME></VARIABLE>
<VARIABLE><NAME>b</NAME><OUTCOME>on</OUTCOME><OUTCOME>off</OUTCOME></VARIABLE>
<DEFINITION><FOR>a</FOR><TABLE>0.25 0.75</TABLE></DEFINITION>
<DEFINITION><FOR>c</FOR><TABLE>0.5 0.25 0.25</TABLE></DEFINITION>
<DEFINITION><FOR>b</FOR><GIVEN>a</GIVEN><GIVEN>c</GIVEN><TABLE>0.1 0.9 0.2 0.8
0.3 0.7 0.4 0.6
0.5 0.5 0.6 0.4</TABLE></DEFINITION></NETWORK></BIF>""",
    "xdsl": """<smile version="1.0" id="test"><nodes>
<cpt id="a"><state id="x"/><state id="y"/><probabilities>0.25 0.75</probabilities></cpt>
<cpt id="c"><state id="p"/><state id="q"/><state id="r"/>
<probabilities>0.5 0.25 0.25</probabilities></cpt>
<cpt id="b"><state id="on"/><state id="off"/><parents>a c</parents>
<probabilities>0.1 0.9 0.2 0.8 0.3 0.7 0.4 0.6 0.5 0.5 0.6 0.4</probabilities></cpt></nodes>
<extensions><genie><node id="a"><position>0 10 20 30</position></node></genie></extensions>
</smile>""",
    "dne": """// ~->[DNET-1]->~
bnet test { visual V1 { nodefont = font {shape= "Arial";}; };
node a { kind = NATURE; states = (x, y); parents = (); probs = (0.25, 0.75);
  visual V1 { center = (10, 20); }; };
node c { statetitles = ("p", "q", "r"); probs = (0.5, 0.25, 0.25); };
node b { states = (on, off); parents = (a, c); probs = // on off
  (((0.1, 0.9), (0.2, 0.8), (0.3, 0.7)), ((0.4, 0.6),
   (0.5, 0.5), (0.6, 0.4))); };
};""",
    "uai": """BAYES
3
2 3 2
3
1 0
1 1
3 0 1 2
2 0.25 0.75
3 0.5 0.25 0.25
12 0.1 0.9 0.2 0.8 0.3 0.7 0.4 0.6
0.5 0.5 0.6 0.4""",
}
