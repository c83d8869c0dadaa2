"""The papers that a methods paragraph can cite."""

_PAPERS = {
    "Akaike 1974": "Akaike, H. 1974. A new look at the statistical model identification. IEEE "
    "Transactions on Automatic Control 19:716–723.",
    "Arnold and Wade 1984": "Arnold, S. J., and M. J. Wade. 1984. On the measurement of natural "
    "and sexual selection: theory. Evolution 38:709–719.",
    "Bates et al. 2015": "Bates, D., M. Mächler, B. Bolker, and S. Walker. 2015. Fitting linear "
    "mixed-effects models using lme4. Journal of Statistical Software 67(1):1–48.",
    "Bulmer 1971": "Bulmer, M. G. 1971. The effect of selection on genetic variability. American "
    "Naturalist 105:201–211.",
    "Chevin et al. 2015": "Chevin, L.-M., M. E. Visser, and J. Tufto. 2015. Estimating the "
    "variation, autocorrelation, and environmental sensitivity of phenotypic selection. Evolution "
    "69:2319–2332.",
    "Chong et al. 2018": "Chong, V. K., H. F. Fung, and J. R. Stinchcombe. 2018. A note on "
    "measuring natural selection on principal component scores. Evolution Letters 2:272–280.",
    "De Lisle and Svensson 2017": "De Lisle, S. P., and E. I. Svensson. 2017. On the "
    "standardization of fitness and traits in comparative studies of phenotypic selection. "
    "Evolution 71:2313–2326.",
    "Geyer 2009": "Geyer, C. J. 2009. Likelihood inference in exponential families and directions "
    "of recession. Electronic Journal of Statistics 3:259–289.",
    "Geyer et al. 2007": "Geyer, C. J., S. Wagenius, and R. G. Shaw. 2007. Aster models for life "
    "history analysis. Biometrika 94:415–426.",
    "Geyer et al. 2013": "Geyer, C. J., C. E. Ridley, R. G. Latta, J. R. Etterson, and R. G. Shaw. "
    "2013. Local adaptation and genetic effects on fitness: calculations for exponential family "
    "models with random effects. Annals of Applied Statistics 7:1778–1795.",
    "Hadfield 2010": "Hadfield, J. D. 2010. MCMC methods for multi-response generalized linear "
    "mixed models: the MCMCglmm R package. Journal of Statistical Software 33(2):1–22.",
    "Hansen and Houle 2008": "Hansen, T. F., and D. Houle. 2008. Measuring and comparing "
    "evolvability and constraint in multivariate characters. Journal of Evolutionary Biology "
    "21:1201–1219.",
    "Henderson 1976": "Henderson, C. R. 1976. A simple method for computing the inverse of a "
    "numerator relationship matrix used in prediction of breeding values. Biometrics 32:69–83.",
    "Hereford et al. 2004": "Hereford, J., T. F. Hansen, and D. Houle. 2004. Comparing strengths "
    "of directional selection: how strong is strong? Evolution 58:2133–2143.",
    "Hill 1972": "Hill, W. G. 1972. Estimation of realised heritabilities from selection "
    "experiments. I. Divergent selection. Biometrics 28:747–765.",
    "Hoerl and Kennard 1970": "Hoerl, A. E., and R. W. Kennard. 1970. Ridge regression: biased "
    "estimation for nonorthogonal problems. Technometrics 12:55–67.",
    "Houle and Meyer 2015": "Houle, D., and K. Meyer. 2015. Estimating sampling error of "
    "evolutionary statistics based on genetic covariance matrices using maximum likelihood. "
    "Journal of Evolutionary Biology 28:1542–1549.",
    "Huang and Wand 2013": "Huang, A., and M. P. Wand. 2013. Simple marginally noninformative "
    "prior distributions for covariance matrices. Bayesian Analysis 8:439–452.",
    "Janzen and Stern 1998": "Janzen, F. J., and H. S. Stern. 1998. Logistic regression for "
    "empirical studies of multivariate selection. Evolution 52:1564–1571.",
    "Knapp and Hartung 2003": "Knapp, G., and J. Hartung. 2003. Improved tests for a random "
    "effects meta-regression with a single covariate. Statistics in Medicine 22:2693–2710.",
    "Kruuk 2004": "Kruuk, L. E. B. 2004. Estimating genetic parameters in natural populations "
    "using the 'animal model'. Philosophical Transactions of the Royal Society B 359:873–890.",
    "Lande 1979": "Lande, R. 1979. Quantitative genetic analysis of multivariate evolution, "
    "applied to brain:body size allometry. Evolution 33:402–416.",
    "Lande and Arnold 1983": "Lande, R., and S. J. Arnold. 1983. The measurement of selection on "
    "correlated characters. Evolution 37:1210–1226.",
    "Le Rouzic et al. 2011": "Le Rouzic, A., D. Houle, and T. F. Hansen. 2011. A modelling "
    "framework for the analysis of artificial-selection time series. Genetics Research 93:155–173.",
    "Liu 2001": "Liu, J. S. 2001. Monte Carlo strategies in scientific computing. Springer, New "
    "York.",
    "MacKinnon and White 1985": "MacKinnon, J. G., and H. White. 1985. Some heteroskedasticity-"
    "consistent covariance matrix estimators with improved finite sample properties. Journal of "
    "Econometrics 29:305–325.",
    "Marroig et al. 2012": "Marroig, G., D. A. R. Melo, and G. Garcia. 2012. Modularity, noise, "
    "and natural selection. Evolution 66:1506–1524.",
    "Minka 2001": "Minka, T. P. 2001. Expectation propagation for approximate Bayesian inference. "
    "Proceedings of the 17th Conference on Uncertainty in Artificial Intelligence, 362–369.",
    "Mitchell-Olds and Shaw 1987": "Mitchell-Olds, T., and R. G. Shaw. 1987. Regression analysis "
    "of natural selection: statistical inference and biological interpretation. Evolution "
    "41:1149–1161.",
    "Morrissey and Sakrejda 2013": "Morrissey, M. B., and K. Sakrejda. 2013. Unification of "
    "regression-based methods for the analysis of natural selection. Evolution 67:2094–2100.",
    "Nelder and Wedderburn 1972": "Nelder, J. A., and R. W. M. Wedderburn. 1972. Generalized "
    "linear models. Journal of the Royal Statistical Society A 135:370–384.",
    "Paule and Mandel 1982": "Paule, R. C., and J. Mandel. 1982. Consensus values and weighting "
    "factors. Journal of Research of the National Bureau of Standards 87:377–385.",
    "Phillips and Arnold 1989": "Phillips, P. C., and S. J. Arnold. 1989. Visualizing "
    "multivariate selection. Evolution 43:1209–1222.",
    "Price 1970": "Price, G. R. 1970. Selection and covariance. Nature 227:520–521.",
    "Ramakers et al. 2020": "Ramakers, J. J. C., M. E. Visser, and P. Gienapp. 2020. Quantifying "
    "individual variation in reaction norms: mind the residual. Journal of Evolutionary Biology "
    "33:352–366.",
    "Rausher 1992": "Rausher, M. D. 1992. The measurement of selection on quantitative traits: "
    "biases due to environmental covariances between traits and fitness. Evolution 46:616–626.",
    "Reynolds et al. 2010": "Reynolds, R. J., D. K. Childers, and N. M. Pajewski. 2010. The "
    "distribution and hypothesis testing of eigenvalues from the canonical analysis of the gamma "
    "matrix of quadratic and correlational selection gradients. Evolution 64:1076–1085.",
    "Reynolds et al. 2016": "Reynolds, R. J., G. de los Campos, S. P. Egan, and J. R. Ott. 2016. "
    "Modelling heterogeneity among fitness functions using random regression. Methods in Ecology "
    "and Evolution 7:70–79.",
    "Robertson 1966": "Robertson, A. 1966. A mathematical model of the culling process in dairy "
    "cattle. Animal Production 8:95–108.",
    "Satterthwaite 1946": "Satterthwaite, F. E. 1946. An approximate distribution of estimates "
    "of variance components. Biometrics Bulletin 2:110–114.",
    "Schluter 1988": "Schluter, D. 1988. Estimating the form of natural selection on a "
    "quantitative trait. Evolution 42:849–861.",
    "Schluter and Nychka 1994": "Schluter, D., and D. Nychka. 1994. Exploring fitness surfaces. "
    "American Naturalist 143:597–616.",
    "Self and Liang 1987": "Self, S. G., and K.-Y. Liang. 1987. Asymptotic properties of maximum "
    "likelihood estimators and likelihood ratio tests under nonstandard conditions. Journal of the "
    "American Statistical Association 82:605–610.",
    "Shaw et al. 2008": "Shaw, R. G., C. J. Geyer, S. Wagenius, H. H. Hangelbroek, and J. R. "
    "Etterson. 2008. Unifying life-history analyses for inference of fitness and population "
    "growth. American Naturalist 172:E35–E47.",
    "Spiegelhalter et al. 2002": "Spiegelhalter, D. J., N. G. Best, B. P. Carlin, and A. van der "
    "Linde. 2002. Bayesian measures of model complexity and fit. Journal of the Royal Statistical "
    "Society B 64:583–639.",
    "Stinchcombe et al. 2008": "Stinchcombe, J. R., A. F. Agrawal, P. A. Hohenlohe, S. J. Arnold, "
    "and M. W. Blows. 2008. Estimating nonlinear selection gradients using quadratic regression "
    "coefficients: double or nothing? Evolution 62:2435–2440.",
    "Stram and Lee 1994": "Stram, D. O., and J. W. Lee. 1994. Variance components testing in the "
    "longitudinal mixed effects model. Biometrics 50:1171–1177.",
    "van de Pol and Wright 2009": "van de Pol, M., and J. Wright. 2009. A simple method for "
    "distinguishing within- versus between-subject effects using mixed models. Animal Behaviour "
    "77:753–758.",
    "Vehtari et al. 2021": "Vehtari, A., A. Gelman, D. Simpson, B. Carpenter, and P.-C. Bürkner. "
    "2021. Rank-normalization, folding, and localization: an improved R-hat for assessing "
    "convergence of MCMC. Bayesian Analysis 16:667–718.",
    "Wade and Kalisz 1989": "Wade, M. J., and S. Kalisz. 1989. The additive partitioning of "
    "selection gradients. Evolution 43:1567–1569.",
    "Wood 2011": "Wood, S. N. 2011. Fast stable restricted maximum likelihood and marginal "
    "likelihood estimation of semiparametric generalized linear models. Journal of the Royal "
    "Statistical Society B 73:3–36.",
    "Wright 1934": "Wright, S. 1934. An analysis of variability in number of digits in an inbred "
    "strain of guinea pigs. Genetics 19:506–536.",
}


def cited_in(methods: str) -> list[str]:
    """The full reference for each "Author year" in the text, so the two cannot drift apart."""
    text = methods.replace("(", "")
    return [paper for citation, paper in _PAPERS.items() if citation in text]
