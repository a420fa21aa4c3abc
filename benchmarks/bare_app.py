"""A minimal Streamlit app, as a baseline: one select box and one chart."""

import plotly.graph_objects as go
import streamlit as st

st.title("Bare")
choice = st.selectbox("Choice", ["first", "second"], key="choice")
st.plotly_chart(go.Figure(go.Bar(y=[1, 2, len(choice)])))
