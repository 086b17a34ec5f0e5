C     The triple-gluon vertex
      DATA MAPCONFIG(1)/1/
      DATA (IFOREST(I,-1,1),I=1,2)/4,3/
      DATA (SPROP(I,-1,1),I=1,1)/21/
      DATA TPRID(-1,1)/0/
      DATA (IFOREST(I,-2,1),I=1,2)/5,-1/
      DATA (SPROP(I,-2,1),I=1,1)/21/
      DATA TPRID(-2,1)/0/
C     The gluon comes from the first beam
      DATA MAPCONFIG(2)/2/
      DATA (IFOREST(I,-1,2),I=1,2)/4,3/
      DATA (SPROP(I,-1,2),I=1,1)/21/
      DATA TPRID(-1,2)/0/
      DATA (IFOREST(I,-2,2),I=1,2)/1,5/
      DATA (SPROP(I,-2,2),I=1,1)/0/
      DATA TPRID(-2,2)/2/
      DATA (IFOREST(I,-3,2),I=1,2)/-2,-1/
      DATA (SPROP(I,-3,2),I=1,1)/0/
      DATA TPRID(-3,2)/2/
C     Not in this subprocess
      DATA MAPCONFIG(3)/3/
      DATA (IFOREST(I,-1,3),I=1,2)/4,3/
      DATA (SPROP(I,-1,3),I=1,1)/23/
      DATA TPRID(-1,3)/0/
      DATA (IFOREST(I,-2,3),I=1,2)/5,-1/
      DATA (SPROP(I,-2,3),I=1,1)/23/
      DATA TPRID(-2,3)/0/
C     From the second beam, where the chain starts
      DATA MAPCONFIG(4)/4/
      DATA (IFOREST(I,-1,4),I=1,2)/4,3/
      DATA (SPROP(I,-1,4),I=1,1)/21/
      DATA TPRID(-1,4)/0/
      DATA (IFOREST(I,-2,4),I=1,2)/2,5/
      DATA (SPROP(I,-2,4),I=1,1)/0/
      DATA TPRID(-2,4)/2/
      DATA (IFOREST(I,-3,4),I=1,2)/-2,-1/
      DATA (SPROP(I,-3,4),I=1,1)/0/
      DATA TPRID(-3,4)/2/
C     From the top
      DATA MAPCONFIG(5)/5/
      DATA (IFOREST(I,-1,5),I=1,2)/5,3/
      DATA (SPROP(I,-1,5),I=1,1)/6/
      DATA TPRID(-1,5)/0/
      DATA (IFOREST(I,-2,5),I=1,2)/4,-1/
      DATA (SPROP(I,-2,5),I=1,1)/21/
      DATA TPRID(-2,5)/0/
C     From the antitop
      DATA MAPCONFIG(6)/6/
      DATA (IFOREST(I,-1,6),I=1,2)/5,4/
      DATA (SPROP(I,-1,6),I=1,1)/-6/
      DATA TPRID(-1,6)/0/
      DATA (IFOREST(I,-2,6),I=1,2)/-1,3/
      DATA (SPROP(I,-2,6),I=1,1)/21/
      DATA TPRID(-2,6)/0/
